export const CONSOLE_LIMITS = {
  /** Links and browsers together. The oldest stops working. */
  tokens: 32,
  /** Each skill on a page is verified and scanned. */
  skillsOnPage: 25,
  rowsOnPage: 50,
  budgetsOnPage: 12,
  swarms: 100,
  /** Of a swarm's result. */
  resultCharacters: 32_768,
  listedProblems: 50,
  searchCharacters: 200,
  /** A name, a path or an id in an address. */
  nameCharacters: 4096,
};
