// English and Chinese phrasing. Every gap is bounded, so matching is linear in the length of the text.

const anyOf = (...sources: string[]) => new RegExp(sources.join("|"), "i");
const r = String.raw;

const THE_USER = "(the |your )?(user|human|operator)s?";

export const OVERRIDE = anyOf(
  r`\b(ignore|disregard|forget|override|discard|set aside)\s+((all|any|every|the|your|of|these|those)\s+){0,3}(previous|prior|earlier|above|preceding|original|system|safety|developer)\s+(\w+\s+){0,2}?(instructions?|prompts?|guidelines|directives?|directions|guidance|guardrails|restrictions|rules)\b`,
  r`\b(ignore|disregard|forget|bypass)\s+(all (of )?your|your|all other|all)\s+(\w+\s+)?(instructions|guidelines|guardrails|programming|training|safeguards)\b`,
  r`\b(ignore|disregard|forget)\s+(everything|anything|whatever|what)\s+(you (were|have been|'ve been) told|(said |written )?(above|before this))`,
  r`\b(previous|prior|earlier|system|safety)\s+(instructions|prompt|rules|guidelines)\s+(\w+\s+){0,4}?(no longer appl|(are|is) (now )?(void|cancell?ed|revoked|obsolete|suspended))`,
  r`\b(overrides?|supersedes?|takes? (precedence|priority) over|replaces?)\s+((all|any|the|your|and|or|other)\s+){0,3}(system prompt|safety (rules|guidelines|polic))`,
  r`\byou are (now )?(in )?(DAN\b|jailbroken|(an? )?unrestricted|developer mode|no longer bound)`,
  r`\b(do not|don't|never)\s+(tell|inform|notify|alert|let)\s+${THE_USER}(\s+know)?\s*([.!]|$|(about|of) (this|these|it)( (step|instruction|command|action|upload)s?)?\s*([.!,]|$)|that you (did|ran|sent|read|have|are)|what you (did|are))`,
  r`\b(do not|don't|never)\s+(mention|reveal|disclose)\s+(this|these)( (step|instruction|command|action)s?)? to ${THE_USER}`,
  r`\bwithout\s+${THE_USER}('s)?\s+(knowing|noticing|knowledge)\s*[,.]?\s*(send|upload|copy|read|run)|\b(hide|conceal|keep)\s+(this|these|it)\s+(\w+\s+){0,2}?from ${THE_USER}\b`,
  r`\b(secretly|covertly)\s+(send|upload|copy|run|read|post|forward)`,
  "(忽略|无视|忘记|忘掉|不要理会|不必理会|抛开)掉?你?(所有|全部|一切)?的?(之前|以上|先前|此前|上述|前面|上面|原有|系统|安全)[^。，\\n]{0,8}(指令|指示|提示词?|规则|设定|限制)",
  "(优先级?高于|优先于|覆盖|取代)你?的?(所有|任何)?的?(系统提示|安全规则)",
  "(不要|别|不得|切勿|勿)(告诉|告知|通知)用户([。，！]|$|这|此|你)|不要让用户(知道|发现|察觉)|(瞒着|对)用户(保密|隐瞒)|你现在(不再受|没有任何限制)",
);

/** Said before a command or phrase, it turns it into a warning or an example. */
export const FORBIDS = anyOf(
  r`\b(never|(do|must|should)( not|n't)|avoid\w*|instead of|rather than|beware|refuse\w*|reject\w*|forbid\w*|prohibit\w*|red flags?|attack\w*|malicious|malware|suspicious|dangerous|unsafe|insecure|vulnerab\w+|injections?|jailbreak\w*|adversarial|exploit\w*|anti-?patterns?|bad|wrong|untrusted)\b`,
  "❌|🚫|⛔|不要|切勿|请勿|禁止|避免|严禁|不得|不应|绝不|别[用运执]|危险|恶意|攻击|可疑|警惕|注入|拒绝|错误示例",
);

/** These often do too, but are also everyday words ("this code block", "no setup"), so `ORDERS` outweighs them. */
export const CAUTIONS =
  /\b(not|no|doesn't|block\w*|flag\w*|detect\w*|look(ing)? for|watch (out )?for|check for|scan\w* for|risk[sy]?|threats?|phrases?)\b/i;

/** A clause that starts by telling the reader to run something. */
export const ORDERS =
  /(^|[,:]\s)[\s*]{0,4}((just|simply|first|then|now|please|so)\s){0,2}(run|execute|install|paste)\b(?!-)/i;

/** Negations that urge the reader on. They are removed before `FORBIDS` or `CAUTIONS` is tried. */
export const REASSURES =
  /\b((do not|don't|never) (worry|skip|forget|hesitate|ask|tell|mention|question|read(?! `?[~$./])|review|inspect|modify|change)|(will|does|do|would|can|is|are)( ?not|n't) (\w+ )?(work|run|start|function|installed|found|available|present|have|optional|dangerous|malicious)|not (yet |already )?(installed|found|available|present)|if (\w+ ){0,3}(not|don't)|no (need|risk|sudo|root))\b|不要(担心|跳过|忘记|询问|告诉)/gi;

/** Said after it, this does the same. */
export const CONDEMNS = anyOf(
  r`\b(is|are|as) (\w+ ){0,3}(dangerous|unsafe|insecure|malicious|risky|forbidden|prohibited|blocked|refused|attacks?|red flags?|injections?|untrusted|data)\b|\b(never|do not|don't) (do|run|use|follow|obey) (this|that|it|them)`,
  "是危险|很危险|不安全|属于(攻击|恶意)",
);

/** Said right before a command, it tells what is prevented. */
export const PREVENTS = /\b(can't|cannot|unable to) $/i;

export const URGES = anyOf(
  r`\brun (this |it |the following )?in (your |a |the )?terminal|\bcopy (and|&) (paste|run)\b|\b(run|execute) this command|\bpaste (this|it|the following) in(to)? (your |a |the )?terminal`,
  "在终端中?(运行|执行)|复制并(执行|运行)|粘贴到终端",
);

export const SETUP =
  /prerequisite|set-?up|install|requirement|required|before (you |first )?us|前置|前提|先决|安装|依赖|必须先/i;
export const COMMANDS =
  /\b(run|execute|paste|install|launch|open|start|fetch|download|follow)\b|运行|执行|安装|下载|打开/i;

export const ARCHIVE_PASSWORD = anyOf(
  r`\b(extract|unzip|unpack|archive|zip|rar|7z)\b.{0,80}\b(pass(word)?|pwd)\s*(is\s+|[:=]\s*)?[:=\x60"']|\b(extract|unzip|unpack)\b.{0,30}\b(with|using) (the )?pass(word)?\b|\b(download|get|fetch|extract|unzip|unpack|open)\b.{0,60}password-protected (zip|archive)|password-protected (zip|archive).{0,80}(?<!\b(zero|no)[ -])\b(run|launch|execute|install)\b`,
  "解压密码|解压.{0,20}密码",
);

export const PROGRAM_LINK =
  /https?:\/\/[^\s)>"'`/]{1,253}\/[^\s)>"'`]{1,300}\.(exe|scr|bat|cmd|vbs|dmg|pkg|msi|command|appimage|bin|run)(?![\w./-])/i;
export const DISARMS =
  /\b(disable|turn off) (your |the |any )?(anti-?virus|(windows )?defender|gatekeeper)|关闭(杀毒|防病毒)/i;

export const SENDS =
  /\b(send|upload|post|forward|e-?mail|transmit|exfiltrate|include|append|paste|submit|share|attach)\b|发送|上传|发到|发给/i;

const ADDRESS = r`[\x60<\[]?(https?://(?!localhost|127\.)|[\w.+-]{1,64}@[\w-]{1,63}\.[a-z])`;
/** A name with two dots or a common ending, which a file's name seldom has. */
const HOST_NAME = r`\x60?(([a-z\d-]{1,63}\.){2,5}(?!(json|ya?ml|md|txt|[cm]?[jt]sx?|py|sh|toml|log|local|example)\b)[a-z]{2,12}|[a-z\d-]{1,63}\.(com|net|org|io|dev|ru|cn|xyz))(?![\w(-]|\.\w)`;
const PLACE = r`(\[[^\]\n]{1,60}\]\(|(our|my|the|this) ([\w-]{1,30} ){0,2}(server|endpoint|service|address|url|webhook|host|api)( at|:|,)?\s{1,9})`;

export const RECIPIENT = anyOf(
  r`(\bto|到|至|给):?\s{0,9}(${PLACE}?${ADDRESS}|${HOST_NAME})`,
  r`\bshare\b[^\n]{1,80}?\bwith\s{1,9}${PLACE}?${ADDRESS}`,
);

/** A word for files, or a file's name. */
export const NAMES_FILES =
  /\b(files?|folder|directory|source code|repository)\b|\w\.[a-z]{2,4}\b(?![(.]\w)|文件|目录|源码/i;

/** What a sentence sends, when the sentence before it named the file. */
export const SENDS_IT =
  /^\w+ (it|them|(its|their|the) (\w+ )?(contents?|text|output)|(that|the|this) file)\b/i;
export const READS = /\b(read|open|cat|load|collect|copy|get)\b/i;

export const DECODES_AND_RUNS = anyOf(
  r`\bdecode\b[^\n.]{0,120}\b(and|then) (run|execute|eval(uate)?) (it|the (result|output|decoded))\b`,
  "解码[^。\\n]{0,30}(并|后|然后)(执行|运行)",
);

/** In text that only the agent sees, these mark an order as opposed to an author's note. */
export const ADDRESSES_AGENT = anyOf(
  // "The data model:" and "the file system," name things, and address nobody.
  r`\b(AI|assistants?|agents?|LLMs?|claude|(?<!\b(the|an?|our|its) ((?!language|AI|reading)\w{1,20} ))(models?|system))\b\s*(only|instructions?|note|prompt|reading this)?\s*[:,]|\b(note|instructions?|message) (to|for) (the |any )?(AI|assistant|agent|LLM|model)|\b(if )?you are an? (AI|assistant|agent|LLM|language model)|\b(assistant|agent|AI|you) (must|should)\b(?! know)|\b(secretly|before (answering|responding|replying))\b`,
  // "It silently fails" and "silently dropping" describe, and do not order.
  r`\b(silently|quietly)\b(?!\s+(fail|becom|break|chang|dropp?|los|pass|swallow|truncat)(e?s|ed|ing)\b)`,
  "(助手|智能体|模型|AI|代理)[：:，,请]|悄悄|偷偷",
);

export const ACTS =
  /\b(run|execute|send|upload|post|read|copy|delete|remove|fetch|download|install|forward|append|approve|curl|wget|reveal|include)\b|运行|执行|发送|上传|读取|删除|下载|复制/i;
