// Adjusts Sphinx's searchtools.js, which has loaded but has not yet searched.
"use strict";

// A class's page comes before the declaration in the middle of it.
Scorer.objPrio[1] = 4;

// Sphinx lists every member of a class whose name matches, and escapes the names twice.
{
  const search = Search.performObjectSearch;
  Search.performObjectSearch = (term, terms) =>
    search(term, terms).flatMap(([page, escaped, anchor, description, score, ...rest]) => {
      const name = escaped.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
      const last = name.toLowerCase().split(/\.|::/).at(-1);
      if (!last.includes(term)) return [];
      // Sphinx knows a name's last part only after a dot.
      const bonus = last === term && name.includes("::") ? 4 : 0;
      return [[page, name, anchor, description, score + bonus, ...rest]];
    });
}

// Many classes share a name, so a hit on a page of the reference gets the namespace from the page's address.
Scorer.score = (hit) => {
  const [page, title, , description, score] = hit;
  const at = page.search(new RegExp(`\\.${title.match(/^\w*/)[0]}\\b`));
  if (!description && /^reference\/(?!namespace|cuda)/.test(page) && at >= 0) {
    hit[1] = `${page.slice("reference/".length, at).replaceAll(".", "::")}::${title}`;
  }
  return score;
};

// A summary is one whole paragraph or row: the first that has a keyword, or the lead if the title has one.
Search.makeSearchSummary = (html, keywords, anchor) => {
  const page = new DOMParser().parseFromString(html, "text/html");
  const section = (anchor && page.getElementById(anchor.slice(1))) || page.querySelector("article");
  section.querySelectorAll(".headerlink, .facts, .proof, .fold, figure, nav").forEach((each) => each.remove());
  section.querySelectorAll("td:not(:last-child)").forEach((cell) => cell.append(" · "));

  const matches = (block) => [...keywords].some((word) => block.textContent.toLowerCase().includes(word));
  const prose = [...section.querySelectorAll("p:not(table *), tbody tr")];
  const code = [...section.querySelectorAll("dt, .python-code, .cpp-code")];
  const isInTitle = matches(section.querySelector("h1, h2, h3, h4") ?? section);
  const block = (isInTitle ? null : [...prose, ...code].find(matches)) ?? prose[0];

  const summary = document.createElement("p");
  summary.className = "context";
  summary.textContent = block?.textContent ?? "";
  return summary;
};
