// The files stay in their input between the preview and the import, so the server stores no upload.
(() => {
  const form = document.getElementById("import");
  const input = form.elements.file;
  const progress = document.getElementById("import-progress");
  let pollTimer;

  // The server closes the connection on an oversized upload, which shows no message.
  input.addEventListener("change", () => {
    const limit = input.dataset.maxMb;
    const size = [...input.files].reduce((total, file) => total + file.size, 0);
    input.setCustomValidity(size > limit * 1e6 ? `It is over ${limit} MB. Use the import_memories command.` : "");
    input.reportValidity();
  });

  // A preview applies only to the values that it was made with.
  form.addEventListener("input", ({ target }) => {
    if (!target.closest("#outcome")) document.getElementById("outcome").replaceChildren();
  });

  form.addEventListener("htmx:beforeRequest", () => {
    form.inert = true;
    progress.replaceChildren("Sending the file…");
    progress.hidden = false;
    progress.scrollIntoView({ block: "nearest" });
    pollTimer = setInterval(() => htmx.ajax("GET", progress.dataset.url, { source: progress, target: progress }), 1000);
  });

  form.addEventListener("htmx:afterRequest", () => {
    clearInterval(pollTimer);
    form.inert = false;
    progress.hidden = true;
    if (document.querySelector("[data-needs-option]")) form.querySelector("details").open = true;
  });
})();
