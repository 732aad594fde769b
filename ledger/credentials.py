"""The shapes of credentials, as data. `masking` applies them in this order.

Most vendors' shapes follow the rules of gitleaks. A pattern must take linear time: where it can
fail after a long run of characters, it may not begin again inside that run.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    """`pattern` is tried only on text that holds one of `hints`, which are parted by spaces.

    All that it matches is masked, except a first group, which is the secret's label.
    """

    name: str
    hints: bytes
    pattern: bytes


# The start of a word, which in JSON or a URL may follow an escape.
_START = rb"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-f]{4}))"
_IS = rb"[\\\"' ]{0,4}[:=][\\\"' ]{0,4}(?<!\\)"
_QUOTE = rb"(?:\\{0,7}\"|')"

# What stands for a secret and is none: a variable, a placeholder, or a mask.
_STAND_IN = rb"\$[{(A-Z_]|\$[a-z_]++(?![0-9A-Z])|[#%]?\{|<|%[s(]|%[A-Z_]{3,}+%|\[masked\]"
_CODE = (
    rb"[\w.:]{1,99}+[(\[](?:[\"'\\]|[\w.]*+[)\],(\s])"  # load(path), os.environ["A"]
    rb"|[A-Za-z_]++\.(?:[a-z_]++\.)*+[A-Z_]++(?![\w.-])"  # process.env.API_KEY
    rb"|(?:self|this|args|config|settings|secrets)\.|[~.]/|-----"
)
# The first characters also keep a quote that ends a JSON string from opening a value.
_NOT_A_VALUE = rb"(?![\s,:;.=)\]}]|%b|%b)" % (_STAND_IN, _CODE)
_IN_VALUE = rb"(?:[^\s\"'`\\,;|<]|\\/)"
# A value ends before the punctuation of the sentence around it.
_STEP = rb"[.:)\]}*]*+%b" % _IN_VALUE
_VALUE = rb"(?=%b{11}%b)(?:%b)++" % (_IN_VALUE, _STEP, _STEP)
_QUOTED_VALUE = rb"(?<=[\"'])(?:[^\n\"'\\|]|\\/){12,256}+(?=%b)" % _QUOTE
_WORDS = rb"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|Id|(?:\b|_)v[0-9]+|\b[A-Za-z]\b|[-_.:/)\]}*])++"
_NAME = rb"(?:PASSWORD|SECRET|TOKEN|KEY)"
_NAMES = b"PASSWORD SECRET TOKEN KEY"

_UNSPACED = rb"(?:[^\s\"\\]|\\/){12,256}+"

SHAPES = (
    # Where a value's end is plain, it may hold the marks that elsewhere end one.
    Shape(
        "NAME=value, as a whole line",
        _NAMES,
        rb"((?:(?<![^\n])|(?<=\\n))(?:export )?[A-Z0-9_]{0,64}?%(name)b=(?!['`]))%(no)b%(value)b"
        rb"(?<![,;|'`.)])(?=[\r\n]|\\++[nr]|\Z)"
        % {b"name": _NAME, b"no": _NOT_A_VALUE, b"value": _UNSPACED},
    ),
    Shape(
        'NAME="value"',
        _NAMES,
        rb"(%b=\\{0,7}\")%b%b(?=\\{0,7}\")" % (_NAME, _NOT_A_VALUE, _UNSPACED),
    ),
    Shape(
        "NAME=value",
        _NAMES,
        rb"(%b=%b?+)%b(?:%b|%b)" % (_NAME, _QUOTE, _NOT_A_VALUE, _QUOTED_VALUE, _VALUE),
    ),
    # Source code names its constants so too, as in CACHE_KEY = "user-profile", so words stay.
    Shape(
        'NAME = "value", NAME: value',
        _NAMES,
        rb"(%b(?:%b? ?[:=] ?%b|: ))%b(?!%b(?!%b))%b"
        % (_NAME, _QUOTE, _QUOTE, _NOT_A_VALUE, _WORDS, _IN_VALUE, _VALUE),
    ),
    Shape(
        "Password in a URL",
        b"@",
        rb"(:(?://|\\/\\/)[^\s:/\"\\]{0,128}+:)(?![0-9]++[?#,;|>`')\]]|%b)"
        rb"[^\s/@\"\\]++(?:@[^\s/@\"\\,;|?]++(?=@))*+(?=@)" % _STAND_IN,
    ),
    # Base64 that nobody escaped. Its capitals tell it from a port or a tag, and a path.
    Shape(
        "Password with a slash in a URL",
        b"@",
        rb"(://[\w.%-]{0,128}+:)(?![0-9]++/)(?=[a-z0-9+/]{0,128}+[A-Z])"
        rb"[A-Za-z0-9+/=]{8,128}+(?<!/)(?=@)",
    ),
    Shape(
        "Password as a parameter",
        b"assword=",
        rb"((?:[?&;]|\\u0026|(?:host|port|user|dbname)=[\w.-]{1,128}+ )(?:ssl)?[Pp]assword=)"
        rb"%b[^\s\"'`\\&,;|<)]++" % _NOT_A_VALUE,
    ),
    Shape("age", b"SECRET", rb"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    Shape("Anthropic", b"sk-ant-", rb"sk-ant-[a-z]+[0-9]{2}-[\w-]{32,}"),
    Shape("AWS key id", b"AKIA ASIA", rb"A[KS]IA[A-Z2-7]{16}"),
    # Twenty letters that start ACCA may as well be DNA.
    Shape(
        "AWS key id, rarer",
        b"ABIA ACCA A3T",
        _START + rb"(?![ACGT]{20})(?:ABIA|ACCA|A3T[A-Z0-9])[A-Z2-7]{16}\b",
    ),
    Shape(
        "AWS secret key",
        b"_access_key SECRET AccessKey",
        rb"((?i:secret_?access_?key)%b)[A-Za-z0-9+/]{40}" % _IS,
    ),
    Shape(
        "AWS session token",
        b"ion_token TOKEN ionToken -Token",
        rb"((?i:session_?token|security-token)%b)(?=[A-Za-z])[A-Za-z0-9+/=%%]{100,}" % _IS,
    ),
    Shape("AWS Bedrock", b"ABSK", _START + rb"ABSK[A-Za-z0-9+/]{109,}=*"),
    Shape("Azure storage", b"AccountKey=", rb"(AccountKey=)[A-Za-z0-9+/]{86}=="),
    Shape("GitHub installation", b"ghs_", rb"ghs_[0-9]+_[\w-]{10,}(?:\.[\w-]+){0,2}"),
    Shape("GitHub", b"ghp_ gho_ ghu_ ghs_ ghr_", rb"gh[pousr]_[A-Za-z0-9]{36,}"),
    Shape("GitHub, fine-grained", b"_pat_", rb"github_pat_\w{40,}"),
    Shape(
        "GitLab",
        b"glp gld glr glf gls glim glag gloa glc",
        rb"gl(?:pat|dt|rt|ft|ffct|soat|imt|agent|oas|ptt|cbt)-[\w-]{20,}",
    ),
    Shape("GitLab runner", b"GR1348941", rb"GR1348941[\w-]{20,}"),
    Shape("Google API key", b"AIza", rb"AIza[\w-]{35}"),
    Shape("Google access token", b"ya29.", rb"ya29\.(?:c\.)?[\w-]{30,}"),
    Shape("Google client secret", b"GOCSPX", rb"GOCSPX-[\w-]{20,}"),
    Shape("Google refresh token", b"//0", _START + rb"1//0[\w-]{30,}"),
    Shape("Hugging Face", b"hf_ _org_", rb"(?:hf|api_org)_[A-Za-z]{34}"),
    Shape("JWT", b".ey", _START + rb"ey[\w-]{15,}+\.ey[\w-]{8,}+\.[\w-]*"),
    Shape(
        "loopledger signing key",
        b"KEY",
        rb"(PRIVATE\+KEY\+)[^\s+\"\\]{1,255}\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}",
    ),
    Shape("npm", b"npm_", rb"npm_[A-Za-z0-9]{36,}"),
    Shape("OpenAI project", b"sk-proj-", rb"sk-proj-[\w-]{32,}"),
    Shape("OpenAI service", b"-svcacct- -admin-", _START + rb"sk-(?:svcacct|admin)-[\w-]{58,}"),
    Shape("OpenAI, legacy", b"T3BlbkFJ", rb"sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}"),
    Shape("PyPI", b"AgE", rb"pypi-AgE[\w-]{50,}"),
    Shape("Slack", b"xox", rb"xox[abeoprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    Shape("Slack app", b"xapp", rb"xapp-[0-9]-[A-Za-z0-9]+-[0-9]+-[A-Za-z0-9]+"),
    Shape(
        "Slack webhook",
        b".slack.com/",
        rb"(hooks\.slack\.com/(?:services|workflows|triggers)/)[A-Za-z0-9+/]{43,}",
    ),
    Shape("Stripe, live", b"_live_", rb"[sr]k_live_[A-Za-z0-9]{20,}"),
    Shape("Stripe", b"_live_ k_test_ _prod_", _START + rb"[sr]k_(?:live|test|prod)_[^\W_]{10,}"),
    Shape("Stripe webhook", b"whsec_", rb"whsec_[A-Za-z0-9+/]{24,}=*"),
)
