// Where the pages appear. pages/index.js says which module draws each one.

/** The links at the top. */
export const NAV = [
  { page: "overview", label: "Overview" },
  { page: "find", label: "Find" },
  { page: "versions", label: "Versions" },
  { page: "coverage", label: "Coverage" },
];

/** The tabs of a series. Those that are `ofDomain` also work for a domain as a whole. */
export const TABS = [
  { page: "series", label: "Health", ofDomain: true },
  { page: "answers", label: "Answers", ofDomain: true },
  { page: "fixes", label: "To fix", ofDomain: true },
  { page: "feedback", label: "Feedback" },
  { page: "review", label: "Review" },
  { page: "versions", label: "Versions", ofDomain: true },
  { page: "strictness", label: "Strictness" },
  { page: "coverage", label: "Coverage", ofDomain: true },
  { page: "tenant", label: "Tenant" },
];
