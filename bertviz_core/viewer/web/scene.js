// The numbers behind one view. It arranges the maps as maps.py does.

export const MEAN = "mean";

/** Whether `weight` is as large as `best`, apart from the rounding of float32. wording.py has the same rule. */
export const ties = (weight, best) => weight >= best * (1 - 1e-6);

/** The units (pieces or words), and which of them are rows and columns. */
export class Axes {
  constructor(overview, view) {
    const { labels, words, wordLabels, segments, special } = overview;
    this.byWord = view.unit === "words";
    this.unitOf = this.byWord ? words : labels.map((_, position) => position);
    this.units = (this.byWord ? wordLabels : labels).map((label, index) => ({ index, label, positions: [] }));
    this.unitOf.forEach((index, position) => this.units[index].positions.push(position));
    for (const unit of this.units) {
      unit.position = unit.positions[0];
      unit.segment = segments[unit.position];
      unit.special = special[unit.position];
    }
    this.isPair = segments.some(Boolean);
    this.crosses = Boolean(overview.crosses);
    const part = this.crosses ? "ab" : view.part;
    this.isPart = this.isPair && part !== "all";
    [this.rows, this.columns] = [0, 1].map((side) => {
      const chosen = this.units.filter((unit) => !this.isPart || unit.segment === "ab".indexOf(part[side]));
      const plain = chosen.filter((unit) => !unit.special);
      return view.hide_special && plain.length ? plain : chosen;
    });
    const firstInput = this.crosses ? segments.indexOf(1) : 0;
    for (const unit of this.units) unit.place = unit.position - unit.segment * firstInput; // an input counts from its own start
    this.rows.forEach((unit, row) => (unit.row = row));
    this.columns.forEach((unit, column) => (unit.column = column));
    this.hidesColumns = this.columns.length < this.units.filter((unit) => !this.crosses || unit.segment).length;
  }

  at(position) {
    return position == null ? undefined : this.units[this.unitOf[position]];
  }

  /** Tokens × tokens to rows × columns: sum the attention to a word, average the attention from it. */
  arrange(map) {
    const { rows, columns } = this;
    if (rows.length === map.height && columns.length === map.width) return map;
    const columnOf = Int32Array.from(this.unitOf, (index) => this.units[index].column ?? -1);
    const values = new Float32Array(rows.length * columns.length);
    for (const { row, positions } of rows) {
      for (const from of positions) {
        for (let to = 0; to < map.width; to++) {
          if (columnOf[to] < 0) continue;
          values[row * columns.length + columnOf[to]] += map.values[from * map.width + to] / positions.length;
        }
      }
    }
    return { values, height: rows.length, width: columns.length };
  }
}

/** One head, or a layer's mean, from an overview that holds them all. */
export function headMap(overview, layer, head) {
  const first = (layer - 1) * overview.heads;
  if (head !== MEAN) return overview.maps.matrix(first + head - 1);
  const size = overview.maps.width;
  const values = new Float32Array(size * size);
  for (let index = 0; index < overview.heads; index++) {
    const one = overview.maps.matrix(first + index).values;
    for (let i = 0; i < values.length; i++) values[i] += one[i] / overview.heads;
  }
  return { values, height: size, width: size };
}

export class Scene {
  constructor(overview, detail, view, axes) {
    Object.assign(this, { overview, view, axes });
    const pinned = axes.at(view.token);
    const target = axes.at(view.target);
    this.pinned = pinned?.row === undefined ? undefined : pinned;
    this.target = this.pinned && target?.column !== undefined ? target : undefined;

    // The server's precise copy is used once it matches the view. Without an overview it is all there is.
    const same = (...keys) => keys.every((key) => detail.view[key] === view[key]);
    const precise = detail.chosen && same("layer", "head");
    this.waiting = !precise && !overview.maps;
    this.coarse = !precise && Boolean(overview.maps?.coarse);
    const { layer, head } = this.waiting ? detail.view : view;
    Object.assign(this, { layer, head });
    this.whole = precise || this.waiting ? detail.chosen.matrix() : headMap(overview, layer, head);
    this.rounded = (precise || this.waiting ? detail.chosen : overview.maps).rounded;
    this.map = axes.arrange(this.whole);

    if (this.target && detail.links && same("token", "target", "unit")) this.rank(detail.links.matrix().values);
    else if (this.target && overview.maps) this.rank(this.measureLink(), overview.maps);
  }

  get title() {
    return `Layer ${this.layer}, ${this.head === MEAN ? "mean of its heads" : `head ${this.head}`}`;
  }

  weight(from, to) {
    return this.map.values[from.row * this.map.width + to.column];
  }

  /** What `from` gives to each column; with no `from`, what each column gets on average. */
  profile(from) {
    const { rows, columns } = this.axes;
    const sources = from ? [from] : rows;
    return columns.map((to) => sources.reduce((sum, unit) => sum + this.weight(unit, to), 0) / sources.length);
  }

  /** A user's own weights may not. The margin allows for 16-bit models, and for weights that were sent in 8 bits. */
  get rowsSumToOne() {
    const margin = this.coarse ? 0.1 : 0.01;
    return this.axes.rows.every((from) => Math.abs(this.profile(from).reduce((a, b) => a + b) - 1) <= margin);
  }

  /** The columns that `from` looks at most: one, unless there is a tie. */
  favourites(from) {
    const profile = this.profile(from);
    const best = Math.max(...profile);
    return this.axes.columns.filter((unit) => ties(profile[unit.column], best));
  }

  /** The column that `from` looks at most, if one stands out. */
  favourite(from) {
    const [first, ...tied] = this.favourites(from);
    return tied.length ? undefined : first;
  }

  /** The share of the attention from the pinned unit (or from all rows) that goes to units that pass `test`. */
  share(test) {
    const sources = this.pinned ? [this.pinned] : this.axes.rows;
    const targets = this.axes.units.filter(test).flatMap((unit) => unit.positions);
    let total = 0;
    for (const { positions } of sources) {
      for (const from of positions) {
        for (const to of targets) total += this.whole.values[from * this.whole.width + to] / positions.length;
      }
    }
    return total / sources.length;
  }

  measureLink() {
    const { maps, layers, heads } = this.overview;
    return Float32Array.from({ length: layers * heads }, (_, index) => {
      let total = 0;
      for (const from of this.pinned.positions) {
        for (const to of this.target.positions) total += maps.at(index, from, to);
      }
      return total / this.pinned.positions.length;
    });
  }

  /** `links` has every head in reading order, and `ranking` the same heads strongest first. Heads that tie share a rank. */
  rank(weights, { coarse = false, rounded = false } = {}) {
    const { heads } = this.overview;
    this.links = Array.from(weights, (weight, i) => ({
      weight,
      coarse,
      rounded,
      layer: Math.floor(i / heads) + 1,
      head: (i % heads) + 1,
    }));
    this.ranking = [...this.links].sort((a, b) => b.weight - a.weight);
    for (const link of this.links) {
      link.rank = 1 + this.links.filter((other) => !ties(link.weight, other.weight)).length;
      link.tied = this.links.filter((other) => ties(other.weight, link.weight)).length - link.rank;
    }
  }

  /** A head's part in the ranked link. A layer's mean has a weight but no rank. */
  link(layer, head) {
    const { heads } = this.overview;
    const inLayer = this.links.slice((layer - 1) * heads, layer * heads);
    if (head !== MEAN) return inLayer[head - 1];
    return { weight: inLayer.reduce((sum, link) => sum + link.weight, 0) / heads, coarse: inLayer[0].coarse };
  }
}
