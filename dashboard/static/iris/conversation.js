// Selecting words in a message, or its Remember button, opens the form that stores them as a memory.
(() => {
  const form = document.getElementById("remember");
  if (!form) return;
  let isPointerDown = false;

  function openForm(message, quote) {
    form.elements.message.value = message.dataset.id;
    form.elements.quote.value = form.elements.content.value = quote;
    form.querySelector("[role=alert]")?.remove();
    form.hidden = false;
  }

  function openFormForSelection() {
    const selection = getSelection();
    if (isPointerDown || selection.isCollapsed) return;
    const range = selection.getRangeAt(0).cloneRange();
    const texts = [...document.querySelectorAll(".message-text")].filter((text) => range.intersectsNode(text));
    if (texts.length !== 1) return;
    // A triple click or a drag can extend past the text.
    const [text] = texts;
    if (!text.contains(range.startContainer)) range.setStart(text, 0);
    if (!text.contains(range.endContainer)) range.setEnd(text, text.childNodes.length);
    if (range.toString().trim()) openForm(text.closest("[data-id]"), range.toString().trim());
  }

  document.addEventListener("selectionchange", openFormForSelection);
  document.addEventListener("mousedown", () => (isPointerDown = true));
  document.addEventListener("mouseup", ({ target }) => {
    isPointerDown = false;
    if (!form.contains(target)) openFormForSelection();
  });

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-close]")) form.hidden = true;
    if (!target.closest("[data-remember]")) return;
    const message = target.closest("[data-id]");
    openForm(message, message.querySelector(".message-text").textContent);
    form.elements.content.focus();
  });
})();
