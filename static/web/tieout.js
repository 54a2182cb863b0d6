"use strict";

async function copy(button) {
  const announcer = document.getElementById("announcer");
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // There is no clipboard over plain HTTP, so show the whole value instead.
    button.textContent = button.dataset.copy;
    return;
  }
  announcer.textContent = "Copied";
  button.classList.add("copied");
  setTimeout(() => {
    announcer.textContent = "";
    button.classList.remove("copied");
  }, 1200);
}

function addLine() {
  const count = document.getElementById("id_form-TOTAL_FORMS");
  const lines = document.getElementById("line-forms");
  const row = document.getElementById("empty-line").innerHTML.replaceAll("__prefix__", count.value++);
  lines.insertAdjacentHTML("beforeend", row);
  lines.lastElementChild.querySelector("input").focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  if (target.closest("[data-add-line]")) addLine();
  if (!target.closest(".menu")) document.querySelector(".menu")?.removeAttribute("open");
});

// A refusal, or a session that has ended, is a whole page and not a part to swap in.
document.addEventListener("htmx:beforeSwap", (event) => {
  const { status, responseURL } = event.detail.xhr;
  if (status !== 200 || new URL(responseURL).pathname !== location.pathname) {
    event.preventDefault();
    location.assign(responseURL);
  }
});

addEventListener("beforeprint", () => document.querySelector(".twin")?.setAttribute("open", ""));
