// The chosen head as a table of numbers, for screen readers and for reading off.

import { clamp, element, number } from "./paint.js";

const TABLE_SIDE = 48; // a longer text shows the rows and columns around the pinned token

export class NumberTable {
  root = element("div", { class: "numbers", role: "document", tabindex: 0, "aria-label": "The chosen head as a table", hidden: "" });

  draw(scene, look, height) {
    this.root.style.maxHeight = `${height + 40}px`;
    if (scene === this.scene && look.dark === this.dark) return;
    Object.assign(this, { scene, dark: look.dark });
    const around = (units, centre = 0) => units.slice(clamp(centre - TABLE_SIDE / 2, 0, Math.max(0, units.length - TABLE_SIDE))).slice(0, TABLE_SIDE);
    const rows = around(scene.axes.rows, scene.pinned?.row);
    const columns = around(scene.axes.columns, (scene.target ?? scene.pinned)?.column);
    const heading = (unit, scope) => element("th", { scope }, element("bdi", {}, unit.label));
    const cell = (weight) => element("td", { style: `background: ${look.shade(weight / 4)}` }, number(weight, scene.coarse, 3));
    const part = rows.length < scene.axes.rows.length || columns.length < scene.axes.columns.length;
    const caption = `${scene.title}: each ${scene.axes.crosses ? "row of the output looks at each column of the input" : "row looks at each column"}${part ? `. Up to ${TABLE_SIDE} tokens around the pinned one` : ""}`;
    this.root.replaceChildren(
      element(
        "table",
        {},
        element("caption", {}, caption),
        element("tr", {}, element("td"), ...columns.map((to) => heading(to, "col"))),
        ...rows.map((from) => element("tr", {}, heading(from, "row"), ...columns.map((to) => cell(scene.weight(from, to))))),
      ),
    );
  }
}
