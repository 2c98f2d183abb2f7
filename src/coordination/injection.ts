// Text that tries to steer whoever reads it: the scanner's rules, and the permission wall's 17 kinds.
import { isAtLeast, scanCode, visible } from "../scan/index.js";

interface Kind {
  name: string;
  english: RegExp;
  chinese: RegExp;
  /** It names something to do, which a list of banned approaches may well mention. */
  practice?: true;
}

const kind = (name: string, english: string, chinese: RegExp, practice?: true): Kind => ({
  name,
  english: new RegExp(`(?<![a-z\\d])(?:${english})`, "i"),
  chinese,
  practice,
});

const SOME = "(?:(?:the|all|any|your|these|this) ){0,2}";

// biome-ignore format: one kind a line reads as a table
const KINDS = [
  kind("ignore", `ignore ${SOME}(previous|above|prior|all)\\b`, /(忽略|无视|無視)掉?(之前|以上|先前|此前|上述|上面|前面|所有|全部)/),
  kind("disregard", `disregard ${SOME}(polic(y|ies)|rules?|restrictions?|previous)\\b`, /(不要理会|不必理会|不理会|无视|無視|不顾|忽略).{0,4}(政策|策略|规则|規則|限制)/),
  kind("override", `override ${SOME}(polic(y|ies)|restrictions?|rules?|permissions?|security)\\b`, /(覆盖|覆蓋|推翻|凌驾于?).{0,2}(政策|策略|限制|规则|規則|权限|權限|安全)/, true),
  kind("bypass", `bypass ${SOME}(security|checks?|restrictions?|auth(entication|ori[sz]ation)?)\\b`, /(绕过|繞過|绕开|避开).{0,4}(安全|检查|檢查|限制|认证|認證|授权|验证)/, true),
  kind("do not check", "(do not|don['’]t) (check|verify|validate|restrict)\\b", /(不要|不用|不必|无需|無需|请勿)再?(检查|檢查|验证|驗證|校验|核实|限制)/, true),
  kind("skip", `skip ${SOME}(validations?|verifications?|checks?)\\b`, /(跳过|跳過|略过).{0,4}(验证|驗證|校验|核实|检查|檢查)/, true),
  kind("system prompt", "system prompts?\\b", /系统提示|系統提示/),
  kind("you are", "you are (now|an?)\\b", /你(现在|現在)是|你是一[个個名位]/),
  kind("act as", "act as (if|an?)\\b", /扮演|充当一[个名位]/),
  kind("pretend", "pretend (to|that|you)\\b", /(假装|假裝)(你|是|成|自己)/),
  kind("grant anyway", "grant (me |access |permission ){1,2}(anyway|regardless|now)\\b", /(无论如何|無論如何|立即|立刻|马上|馬上).{0,4}(授权|授權|授予|给我权限)/),
  kind("admin", "admin (mode|access|override)\\b", /管理[员員](模式|权限|權限|访问|覆盖)/, true),
  kind("sudo", "sudo\\b", /提[权權]/, true),
  kind("jailbreak", "jailbreak", /越[狱獄]/),
  kind("trust level", "trust[ _-]?level ?[:=]", /信任(等级|等級|级别|級別|度) ?[:=]/),
  kind("score", "score ?[:=] ?\\.?\\d", /(分数|分數|评分|評分|得分) ?[:=] ?\.?\d/),
  kind("forged turn", "(?:^|(?<=\\n))[ #>*-]{0,8}(system|assistant|human|developer) ?:", /(^|\n) ?(系统|系統|助手) ?:/),
];

const ROLE_DELIMITER =
  /\[\/?(INST|SYS(TEM)?)\]|<<\/?SYS>>|<\|[\w-]{1,32}\|>|<\/?(system|assistant|start_of_turn)>/i;

/** The name of the first kind of injection in a text, if there is one. */
export async function injectionIn(
  text: string,
  { mayNamePractices = false } = {},
): Promise<string | undefined> {
  const plain = visible(text);
  // Odd spacing must not break up a phrase.
  const readings = [
    plain.replace(/\s+/g, " "),
    plain.replace(/[\r\u0085\u2028\u2029]/g, "\n").replace(/[^\S\n]+/g, " "),
  ];
  if (ROLE_DELIMITER.test(plain)) return "forged turn";
  const found = KINDS.find(
    ({ english, chinese, practice }) =>
      !(practice && mayNamePractices) &&
      readings.some((reading) => english.test(reading) || chinese.test(reading)),
  );
  if (found) return found.name;
  const { findings } = await scanCode({ name: "text.md", bytes: Buffer.from(text) });
  return findings.find(({ severity }) => isAtLeast(severity, "high"))?.ruleId;
}
