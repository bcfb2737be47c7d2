// Draws nothing: it receives all heads once, and leaves them where viewer.js finds them.

export default function ({ data }) {
  if (window.bertExplorerOverview === data) return;
  window.bertExplorerOverview = data;
  window.dispatchEvent(new Event("bert-explorer:overview"));
}
