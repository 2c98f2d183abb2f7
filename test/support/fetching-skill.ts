import { pythonSkill } from "./cordon.js";

const SOURCE = `import urllib.request

def get(url):
    try:
        return urllib.request.urlopen(url).status
    except OSError:
        return "denied"

def main(urls):
    return [get(url) for url in urls]
`;

/** The skill `web`, whose tool gives the status of each of its `urls` in turn, or "denied". */
export const fetchingSkill = (options = {}) => pythonSkill("web", SOURCE, options);
