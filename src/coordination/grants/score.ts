// Scores a request for a grant. The scores filter out careless requests; anyone who has read this file can pass.
import type { Resource } from "../../policy/index.js";
import { injectionIn } from "../injection.js";

/** English letters that say as much as one Chinese character: generously for the floors, sparingly for the cap. */
const HAN_WEIGHT = { floor: 4, cap: 3 };
/** Chinese has no articles, so a sentence has fewer words to thin out its keywords. */
const HAN_WORD_WEIGHT = 1.2;

const terms = (english: string, chinese: string) => new RegExp(`\\b(?:${english})\\b|${chinese}`, "gi");

const TASK = terms(
  "task|purpose|need|require|generate|analyze|create|process",
  "任[务務]|目的|需要|要求|生成|分析|[创創]建|[处處]理",
);
const SPECIFIC = terms(
  "specific|particular|exact|quarterly|annual|report|summary",
  "具[体體]|特定|[确確]切|精[确確]|季度|年度|[报報][告表]|摘要|[汇匯彙][总總]|[总總][结結]",
);
const TRIAL = terms("test|debug|try|experiment", "[测測调調尝嘗][试試]|[试試][试試一]|[实實试試][验驗]");
const VERB = terms(
  "is|are|was|were|needs?|requires?|must|should|will|(?:generat|analyz|creat|prepar|compil|retriev)(?:e|ing)|(?:process|review|access|export|send)(?:ing)?|run|running",
  "(?<![只但于於或还還])是|需要|要求|必[须須]|[应應][该該当當]|[将將]|生成|分析|[创創]建|[处處]理|[准準][备備]|[编編][制製写寫译譯]|[审審][核查阅閱]|[访訪][问問]|[检檢]索|[获獲]取|[导導匯]出|[发發]送|[运運执執]行",
);
const NOUN = terms(
  "data|report|records|analysis|entries|summaries|(?:invoice|order|customer|account|transaction|file|email|result|metric|statistic|document|export|payment|log)s?",
  "[数數][据據]|[资資]料|[报報][告表]|[记記][录錄]|[条條]目|[发發]票|[订訂][单單]|客[户戶]|[账帳賬][户戶号號]|交易|文件|[邮郵]件|[结結]果|指[标標]|[统統][计計]|文[档檔]|付款|支付|日[志誌]",
);

const countOf = (pattern: RegExp, text: string): number => text.match(pattern)?.length ?? 0;
const hanIn = (text: string): number => countOf(/\p{Script=Han}/gu, text);

function wordsOf(text: string): string[] {
  return text
    .toLowerCase()
    .split(/\s+/)
    .flatMap((word) => {
      if (hanIn(word) === 0) return [word];
      const segments = new Intl.Segmenter("zh", { granularity: "word" }).segment(word);
      return Array.from(segments).flatMap(({ segment, isWordLike }) => (isWordLike ? [segment] : []));
    });
}

/**
 * J is 0 for blank text or a prompt injection, and 0.1 for text that is over 500 characters, under 3 words,
 * repetitive or mostly keywords. Otherwise it adds 0.15 for over 20 characters, 0.1 for over 50, 0.2 for a
 * task word such as "need", 0.2 for a specific word such as "quarterly", 0.15 for no word such as "test", and
 * 0.2 for a verb with its object, such as "prepare invoices". Only English and Chinese words count.
 */
export async function scoreJustification(justification: string): Promise<{ score: number; notes: string[] }> {
  const text = justification.trim();
  if (text === "") return { score: 0, notes: ["it is blank"] };
  const injection = await injectionIn(text);
  if (injection) return { score: 0, notes: [`it reads as prompt injection (${injection})`] };

  const has = (pattern: RegExp) => countOf(pattern, text) > 0;
  const length = (weight: number) => Array.from(text).length + hanIn(text) * (weight - 1);
  const words = wordsOf(text);
  const bulk = words.reduce((sum, word) => sum + (hanIn(word) > 0 ? HAN_WORD_WEIGHT : 1), 0);
  const padding = [
    length(HAN_WEIGHT.cap) > 500 && "it is over 500 characters",
    words.length < 3 && "it is under 3 words",
    new Set(words).size < words.length * 0.4 && "it repeats itself",
    countOf(TASK, text) + countOf(SPECIFIC, text) > bulk / 2 && "it is mostly keywords",
  ].filter((note) => note !== false);
  if (padding.length > 0) return { score: 0.1, notes: padding };

  const parts: [points: number, earned: boolean, otherwise: string][] = [
    [15, length(HAN_WEIGHT.floor) > 20, "it is very short"],
    [10, length(HAN_WEIGHT.floor) > 50, "it is short"],
    [20, has(TASK), "it names no task"],
    [20, has(SPECIFIC), "it is not specific"],
    [15, !has(TRIAL), "it describes a trial"],
    [20, has(VERB) && has(NOUN), "it does not say what will be done with which data"],
  ];
  return {
    score: parts.reduce((sum, [points, earned]) => sum + (earned ? points : 0), 0) / 100,
    notes: parts.flatMap(([, earned, otherwise]) => (earned ? [] : [otherwise])),
  };
}

const rounded = (value: number): number => Math.round(value * 10_000) / 10_000;

export function scoreRisk(resource: Resource, scope = ""): number {
  const isBroad = /^(\*|all)?$/i.test(scope.trim());
  const writes = /(?<![a-z])(write|delete|update|modify|create)(?![a-z])|写入|删除|更新|修改|创建/i.test(
    scope,
  );
  return Math.min(1, rounded(resource.risk + (isBroad || writes ? 0.2 : 0)));
}

export const weigh = (justification: number, trust: number, risk: number): number =>
  rounded(0.4 * justification + 0.3 * trust + 0.3 * (1 - risk));
