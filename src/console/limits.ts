export const CONSOLE_LIMITS = {
  /** @limit Unused links and signed-in browsers; the oldest stops working */
  tokens: 32,
  /**
   * Each skill on a page is verified and scanned.
   * @limit Skills on a page
   */
  skillsOnPage: 25,
  /** @limit Runs or log entries on a page */
  rowsOnPage: 50,
  /** @limit Budgets on a page */
  budgetsOnPage: 12,
  /** @limit Swarms listed */
  swarms: 100,
  /** @limit A swarm's result, as shown */
  resultCharacters: 32_768,
  /** @limit Broken skills listed */
  listedProblems: 50,
  /** @limit A search */
  searchCharacters: 200,
  /** A name, a path or an id in an address. */
  nameCharacters: 4096,
};
