// Joins the viewer to Streamlit. The viewer never waits: the server hears of a change a moment later.

import { savePicture } from "bertviz_core/viewer/web/picture.js";
import { unpack } from "bertviz_core/viewer/web/unpack.js";
import { Viewer } from "bertviz_core/viewer/web/viewer.js";

const REPORT_DELAY = 120; // milliseconds, so that a held arrow key is one report

class Bridge {
  serial = 0; // of the user's latest change; the server echoes the latest that it has seen

  constructor(parent) {
    this.viewer = new Viewer(parent, { onChange: (view) => this.report(view) });
  }

  report(view) {
    const [serial, { input }] = [++this.serial, this.viewer.detail];
    document.body.classList.add("viewer-ahead"); // until then, a link or an export would be of the old view
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.send("report", { view, serial, input }), REPORT_DELAY);
  }

  /** The overview and the detail arrive apart, in either order. */
  refresh() {
    const bytes = window.bertExplorerOverview;
    if (bytes && bytes !== this.bytes) {
      const overview = unpack(bytes);
      this.bytes = bytes;
      if (overview.name !== this.overview?.name) this.overview = overview;
    }
    const { overview, detail, viewer } = this;
    if (overview?.name !== detail.overview) return;
    const first = !viewer.scene;
    const sameTokens = String(viewer.overview?.labels) === String(overview.labels);
    const sameHeads = viewer.overview?.layers === overview.layers && viewer.overview?.heads === overview.heads;
    viewer.show(overview, detail, { keepView: detail.serial < this.serial && sameTokens && sameHeads });
    this.serial = Math.max(this.serial, detail.serial);
    document.body.classList.toggle("viewer-ahead", detail.serial < this.serial);
    if (first && document.activeElement === document.body) viewer.root.focus({ preventScroll: true, focusVisible: false });
  }
}

const bridges = new WeakMap();
let latest; // a page has one viewer

const whileMounted = (act) => () => latest?.viewer.parent.isConnected && act(latest);
window.addEventListener("bert-explorer:overview", whileMounted((bridge) => bridge.refresh()));
window.addEventListener("bert-explorer:picture", whileMounted((bridge) => savePicture(bridge.viewer)));
window.addEventListener("resize", whileMounted((bridge) => bridge.viewer.drawSoon()));

export default function ({ data, parentElement, setStateValue }) {
  if (!bridges.has(parentElement)) bridges.set(parentElement, new Bridge(parentElement));
  latest = Object.assign(bridges.get(parentElement), { detail: unpack(data), send: setStateValue });
  latest.refresh();
}
