// Listeners are on the document, so that they also apply to content that htmx swaps in.
const selectAll = (selector) => [...document.querySelectorAll(selector)];

function addDelegatedListener(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}

function focusAtEnd(textarea) {
  textarea.focus();
  textarea.setSelectionRange(textarea.value.length, textarea.value.length);
}

htmx.onLoad((root) => {
  for (const icon of root.querySelectorAll(".iris i")) icon.ariaHidden = true; // its text is a glyph name
  if (root.matches(".inline-edit")) focusAtEnd(root.querySelector("textarea"));
});

for (const type of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(type, ({ detail }) => {
    const toast = Object.assign(document.createElement("p"), { className: "toast error", role: "alert" });
    toast.textContent = detail.xhr.status
      ? `The server answered with error ${detail.xhr.status}. Reload the page and try again.`
      : "The server did not answer. Is it still running?";
    document.querySelector(".toasts").replaceChildren(toast);
  });
}

addDelegatedListener("change", "[data-select-all]", (checkbox) => {
  for (const row of checkbox.form.querySelectorAll("[name=selected]")) row.checked = checkbox.checked;
});

addDelegatedListener("click", "[data-reveal]", (button) => {
  const form = document.getElementById(button.dataset.reveal);
  form.hidden = false;
  focusAtEnd(form.querySelector("textarea"));
});

addDelegatedListener("click", "[data-cancel]", (button) => closeInlineEditor(button.closest(".inline-edit")));

function closeInlineEditor(form) {
  const editButton = form.closest("li").querySelector("[data-edit]");
  form.remove();
  editButton.focus();
}

addDelegatedListener("click", "[data-copy]", async (button) => {
  const input = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(input.value);
    button.querySelector("span").textContent = "Copied";
  } catch {
    // There is no clipboard API over plain HTTP to another host.
    input.hidden = false;
    input.select();
  }
});

// A reload of this page must not submit its form again.
for (const page of selectAll("[data-once]")) history.replaceState(null, "", page.dataset.once);

// The history entry keeps the form's values, so that Back shows its result again.
for (const form of selectAll("[data-replay]")) {
  form.addEventListener("submit", () => {
    const { csrfmiddlewaretoken, ...values } = Object.fromEntries(new FormData(form));
    history.replaceState({ values }, "");
  });
  addEventListener("pageshow", () => {
    if (!history.state?.values) return;
    for (const [name, value] of Object.entries(history.state.values)) form.elements[name].value = value;
    form.requestSubmit();
  });
}

// One submission at a time, so that a double click or a second key press has no effect.
const SCROLL_KEY = "iris-scroll-position";
let isSubmitting = false;
addEventListener("pageshow", () => {
  isSubmitting = false;
  document.body.classList.remove("submitting");
});
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (isSubmitting || (question && !confirm(question))) return event.preventDefault();
  if (event.target.method !== "post") return;
  sessionStorage.setItem(SCROLL_KEY, JSON.stringify([location.pathname, scrollY]));
  isSubmitting = !event.defaultPrevented; // htmx handles its own forms
  document.body.classList.toggle("submitting", isSubmitting);
});

// Restore the scroll position after a POST that redirects back to a long page.
const [previousPath, scrollPosition] = JSON.parse(sessionStorage.getItem(SCROLL_KEY)) ?? [];
sessionStorage.removeItem(SCROLL_KEY);
if (previousPath === location.pathname && document.querySelector(".flush, [data-keep-scroll]")) {
  addEventListener("load", () => scrollTo(0, scrollPosition));
}

document.addEventListener("click", (event) => {
  event.target.closest(".toast")?.remove();
  for (const menu of selectAll("details.menu[open]")) menu.open = menu.contains(event.target);
});

// Our menus and editors, and unfold's menus and dialogs.
const OVERLAY_SELECTOR =
  "details.menu[open], form.edit, nav[x-show], [x-show=openModal], [x-show=openCommandResults]";

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    for (const menu of selectAll("details.menu[open]")) menu.open = false;
    for (const form of selectAll("form.edit")) form.hidden = true;
    if (event.target.closest(".inline-edit")) closeInlineEditor(event.target.closest(".inline-edit"));
  } else if (event.target.matches("input, textarea, select")) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  } else if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) {
    const control = selectAll("[data-key]").find(({ dataset }) => dataset.key === event.key.toLowerCase());
    if (!control || selectAll(OVERLAY_SELECTOR).some((overlay) => overlay.getClientRects().length)) return;
    event.preventDefault();
    control.click();
  }
});
