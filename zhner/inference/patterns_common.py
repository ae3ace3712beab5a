"""The regular expressions of --patterns=common, in RE2's syntax, for ASCII digits and simplified characters."""

from __future__ import annotations

from zhner.text.markup import EMAIL_DOMAIN, URL_END, URL_MIDDLE

_DIGIT = "[零〇○一二三四五六七八九]"
_ONE_TO_NINE = "[一二三四五六七八九]"
_NUMERAL = "[零〇一二两三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟]"
_FIRST_NUMERAL = "[零一二两三四五六七八九十百壹贰叁肆伍陆柒捌玖拾]"
_CHINESE_NUMBER = f"{_FIRST_NUMERAL}{_NUMERAL}*(?:[点·]{_DIGIT}+)?"
_ARABIC_NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
_SCALE = "(?:[多余]?[十百千万亿]+)?[多余]?"
_AMOUNT = rf"(?:{_ARABIC_NUMBER} ?(?:[万亿]\d+)?|{_CHINESE_NUMBER}){_SCALE}"

_YEAR = rf"(?:[12]\d{{3}} ?|[一二]{_DIGIT}{{3}})年"
_MONTH = f"(?:(?:1[0-2]|0?[1-9]) ?|十[一二]?|{_ONE_TO_NINE}|[元正腊])月"
_DAY_NUMBER = r"(?:3[01]|[12]\d|0?[1-9])"
_DAY = f"(?:(?:{_DAY_NUMBER} ?|三十一?|(?:二?十|廿){_ONE_TO_NINE}?|{_ONE_TO_NINE})[日号]|初(?:{_ONE_TO_NINE}|十))"
_CLOCK = r"(?:2[0-4]|[01]?\d)[:：∶][0-5]\d(?:[:：∶][0-5]\d)?"

_PERIOD = "(?:凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|晚间|夜里|夜间|深夜|[今昨明当][晚早晨])"
_ARABIC_HOUR = r"(?:2[0-4]|[01]?\d) ?"
_CHINESE_HOUR = f"(?:二十[一二三四]?|十{_ONE_TO_NINE}?|{_ONE_TO_NINE}|[零两])"
_SIXTY = rf"(?: ?[0-5]?\d ?|[二三四五]?十{_ONE_TO_NINE}?|零?{_ONE_TO_NINE})"
_MINUTES = f"(?:{_SIXTY}分(?:{_SIXTY}秒)?|半|[一三]刻|钟|整)"

_CURRENCY = (
    "(?:[美欧日港韩澳加台]元|[港台新]币|新台币|人民币|美金|英镑|法郎|马克|卢布|卢比|泰铢|[元圆](?:人民币)?|块钱)"
)
_CURRENCY_PREFIX = "(?:(?:US|HK|NT)?[$]|[¥€£]|(?:RMB|CNY|USD|HKD|EUR|人民币) ?)"
_CHANGE = rf"(?:(?:\d|{_NUMERAL})[角毛](?:(?:\d|{_NUMERAL})分)?)?"

_ID_WEIGHTS = (7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2)
ID_NUMBER = r"[1-9]\d{5}(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{3}[\dXx]"

# Where the matches of several overlap, the longest is the entity.
COMMON_PATTERNS = {
    f"{_YEAR}(?: ?{_MONTH}(?: ?{_DAY}|份)?)?": "DATE",
    rf"(?:\d\d年)?{_MONTH}(?: ?{_DAY}|份)?": "DATE",
    **{
        rf"[12]\d{{3}}{mark}(?:1[0-2]|0?[1-9]){mark}{_DAY_NUMBER}(?:T{_CLOCK}Z?)?": "DATE" for mark in ("-", "/", r"\.")
    },
    f"(?:{_PERIOD} ?)?{_CLOCK}(?: ?[AaPp][Mm])?": "TIME",
    f"(?:{_PERIOD} ?)?(?:{_ARABIC_HOUR}|{_CHINESE_HOUR})[点时]{_MINUTES}": "TIME",
    f"{_PERIOD} ?(?:{_ARABIC_HOUR}|{_CHINESE_HOUR})[点时]": "TIME",
    f"{_ARABIC_HOUR}[点时]": "TIME",
    f"(?:人民币 ?)?{_AMOUNT}{_CURRENCY}{_CHANGE}整?": "MONEY",
    f"{_CURRENCY_PREFIX}{_ARABIC_NUMBER}(?:[十百千万亿]+)?{_CURRENCY}?": "MONEY",
    f"{_ARABIC_NUMBER} ?[%‰]": "PERCENT",
    f"[百千万]分之(?:{_ARABIC_NUMBER}|{_CHINESE_NUMBER})": "PERCENT",
    f"(?:{_ARABIC_NUMBER} ?|{_CHINESE_NUMBER})个百分点": "PERCENT",
    r"(?:(?:\+|00)?86[- ]?)?1[3-9]\d(?:[- ]?\d{4}){2}": "PHONE",
    r"(?:[(（]0\d{2,3}[)）] ?|(?:\+86[- ]?0?|0)[1-9]\d{1,2}[- —]?)[2-9]\d{2,3}[- ]?\d{4}": "PHONE",
    r"[48]00[- ]?(?:\d{3}[- ]?\d{4}|\d{4}[- ]\d{3})": "PHONE",
    r"\+\d{1,3}(?:[- ]\d{2,4}){2,4}": "PHONE",
    ID_NUMBER: "ID_NUMBER",
    f"[A-Za-z0-9._%+-]+{EMAIL_DOMAIN}": "EMAIL",
    rf"(?:(?i:https?|ftps?)://|www\.){URL_MIDDLE}*{URL_END}": "URL",
}


def has_valid_check_digit(id_number: str) -> bool:
    """ISO 7064 MOD 11-2, as GB 11643 specifies for the 18 characters of a resident's identity number."""
    total = sum(weight * int(digit) for weight, digit in zip(_ID_WEIGHTS, id_number, strict=False))
    return id_number[-1].upper() == "10X98765432"[total % 11]
