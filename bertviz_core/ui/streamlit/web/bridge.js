// Draws nothing. It carries the server's report to frame.js, and gives frame.js a way to send its events.

/** @param {{data: FrameReport, setStateValue: (name: string, value: unknown) => void}} component */
export default function ({ data, setStateValue }) {
  window.bertExplorer?.onReport(data, (events) => setStateValue("events", events));
}
