"use strict";

// The sidebar opens only the current branch, so its height changes from page to page. An entry that was
// clicked therefore keeps its place on the screen, and any other is brought into view.
{
  const KEY = "sidebar-entry-top";
  const sidebar = document.querySelector(".sidebar-scroll");
  const current = sidebar.querySelector(".current-page > a");
  const topOf = (entry) => entry.getBoundingClientRect().top - sidebar.getBoundingClientRect().top;

  const clickedAt = sessionStorage.getItem(KEY);
  sessionStorage.removeItem(KEY);
  if (current && (clickedAt !== null || topOf(current) + current.offsetHeight > sidebar.clientHeight)) {
    sidebar.scrollBy({ top: topOf(current) - (clickedAt ?? sidebar.clientHeight / 2), behavior: "instant" });
  }
  sidebar.addEventListener("click", ({ target }) => {
    const entry = target.closest("a:not([href='#'])");
    if (entry) sessionStorage.setItem(KEY, topOf(entry));
  });
}

// A C++ declaration is the last line of its member's entry, and a link to it should show the whole entry.
// The browser may scroll to the line at any time while the page loads, so the line gets a margin that high.
{
  const targetWithMargin = () => {
    const line = document.getElementById(location.hash.slice(1));
    const entry = line?.closest(".cpp-source, .cpp-side")?.closest("dl.py, .declaration");
    if (!entry) return;
    const above = line.getBoundingClientRect().top - entry.getBoundingClientRect().top;
    line.style.scrollMarginTop = `calc(${above}px + var(--header-height) + 1em)`;
    return line;
  };
  const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  const line = targetWithMargin();
  if (isNewVisit) line?.scrollIntoView({ behavior: "instant" });
  addEventListener("hashchange", () => targetWithMargin()?.scrollIntoView());
}
