// A button for what only the browser can do.

async function copyLink(button) {
  const behind = () => document.querySelector('.viewer-ahead, [data-test-script-state="running"]');
  for (let tries = 0; behind() && tries < 300; tries++) await new Promise((resolve) => setTimeout(resolve, 50));
  const copied = await (navigator.clipboard?.writeText(location.href).then(() => true, () => false) ?? copyByCommand());
  if (copied) button.textContent = "Copied";
  else window.prompt("Copy this link", location.href);
}

/** A class is on plain HTTP, where a page has only the older way to the clipboard. */
function copyByCommand() {
  const fill = (event) => (event.clipboardData.setData("text/plain", location.href), event.preventDefault());
  document.addEventListener("copy", fill, true);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill, true);
  return copied;
}

export default function ({ data, parentElement }) {
  if (parentElement.querySelector("button")) return;
  const button = document.createElement("button");
  Object.assign(button, { type: "button", textContent: data.label, className: data.wide ? "wide" : "" });
  button.addEventListener("click", async () => {
    if (data.action === "link") await copyLink(button);
    else window.dispatchEvent(new Event(`bert-explorer:${data.action}`));
    setTimeout(() => (button.textContent = data.label), 1500);
  });
  parentElement.append(button);
}
