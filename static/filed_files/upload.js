"use strict";

// The server refuses a very large request before any form sees it, so the browser says so first.
document.querySelector("[data-max-mb]").onchange = ({ target }) => {
  const { maxMb } = target.dataset;
  target.setCustomValidity(target.files[0]?.size > maxMb * 2 ** 20 ? `A file can be ${maxMb} MB at most.` : "");
  target.reportValidity();
};
