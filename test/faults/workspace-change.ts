export const FILES = { edited: "old", removed: "old", "was-file": "old", "was-folder/inner": "old" };

/** Makes every kind of change to `FILES`. */
export const CHANGE = `echo new > edited; rm -r removed was-file was-folder; mkdir was-file; echo new > was-file/inner
  echo new > was-folder; ln -s edited link`;
