// When the server refuses an upload, show its reason under the upload box, in place of the bare status code.

window.explainsRefusals ??= (() => {
  const { send } = XMLHttpRequest.prototype;
  const clear = () => document.querySelectorAll(".upload-refusal").forEach((note) => note.remove());

  function explain(reason) {
    clear();
    for (const icon of document.querySelectorAll('[data-testid="stFileChipIconError"]')) {
      const note = Object.assign(document.createElement("p"), { className: "upload-refusal", textContent: reason });
      note.setAttribute("role", "alert");
      note.style.cssText = "margin: 8px 0 0; padding: 8px 12px; border-radius: 8px; background: rgb(255 43 43 / 12%)";
      const box = icon.closest('[data-testid="stFileUploader"]');
      if (!box.querySelector(".upload-refusal")) box.append(note);
      icon.closest('[data-testid="stFileChip"]').querySelector('[data-testid="stFileChipDeleteBtn"] button').click();
    }
  }

  XMLHttpRequest.prototype.send = function (body) {
    if (body instanceof FormData) clear();
    this.addEventListener("load", () => {
      if (this.status !== 413 || !this.responseURL.includes("/_stcore/upload_file/")) return;
      const ours = this.responseText.startsWith("Not uploaded");
      const reason = ours ? this.responseText : "Not uploaded: the file is too large for this server.";
      const watcher = new MutationObserver(() => {
        if (!document.querySelector('[data-testid="stFileChipIconError"]')) return;
        watcher.disconnect();
        explain(reason);
      });
      watcher.observe(document.body, { childList: true, subtree: true });
    });
    return send.call(this, body);
  };
  return true;
})();
