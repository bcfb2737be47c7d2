// When the server refuses an upload, show its reason under the upload box, in place of the bare status code.

import { STREAMLIT } from "bertviz_core/streamlit_internals/selectors.js";

const { send } = XMLHttpRequest.prototype;

function showReason(/** @type {string} */ reason) {
  for (const icon of document.querySelectorAll(STREAMLIT.uploadError)) {
    const note = Object.assign(document.createElement("p"), { className: "upload-refusal", textContent: reason });
    note.setAttribute("role", "alert");
    const box = icon.closest(STREAMLIT.uploader);
    if (!box?.querySelector(".upload-refusal")) box?.append(note);
    const remove = icon.closest(STREAMLIT.uploadedFile)?.querySelector(STREAMLIT.removeUpload);
    if (remove instanceof HTMLElement) remove.click();
  }
}

XMLHttpRequest.prototype.send = function (body) {
  if (body instanceof FormData) for (const note of document.querySelectorAll(".upload-refusal")) note.remove();
  this.addEventListener("load", () => {
    if (this.status !== 413 || !this.responseURL.includes(STREAMLIT.uploadPath)) return;
    const ours = this.responseText.startsWith("Not uploaded");
    const watcher = new MutationObserver(() => {
      if (!document.querySelector(STREAMLIT.uploadError)) return;
      watcher.disconnect();
      showReason(ours ? this.responseText : "Not uploaded: the file is too large for this server.");
    });
    watcher.observe(document.body, { childList: true, subtree: true });
  });
  return send.call(this, body);
};

// After the class code is changed, Streamlit would try to reconnect for ever. A reload asks for the new code.
const { fetch: plainFetch } = window;

window.fetch = async (...request) => {
  const response = await plainFetch(...request);
  if (response.headers.has("X-Class-Code")) location.reload();
  return response;
};
