"""The forms in which a text file really arrives. Each turns clean text into bytes."""


def numbered(text, label=""):
    lines = text.splitlines()
    width = 8 - len(label)
    return [f"{line:72}{label}{10 * n:0{width}}" for n, line in enumerate(lines, start=1)]


def records(lines, encoding="cp037"):
    data = "".join(f"{line:80}" for line in lines).encode(encoding)
    # Code page 1047 differs from 037 in where it keeps the brackets.
    return data.translate(bytes.maketrans(b"\xba\xbb", b"\xad\xbd"))


def joined(lines, end="\n"):
    return "".join(line + end for line in lines).encode()


FORMS = {
    "crlf": lambda text: joined(text.splitlines(), "\r\n"),
    "cr": lambda text: joined(text.splitlines(), "\r"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "ctrl-z": lambda text: text.encode() + b"\x1a",
    "padded": lambda text: joined(f"{line:72}" for line in text.splitlines()),
    "indented": lambda text: joined(f"  {line}" for line in text.splitlines()),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "sequence numbers": lambda text: joined(numbered(text)),
    "labelled sequence numbers": lambda text: joined(numbered(text, "USE")),
    "indented sequence numbers": lambda text: joined(f"    {line}" for line in numbered(text)),
    "xedit screen": lambda text: joined(
        f"{n:05} {line}" for n, line in enumerate(["* * * Top of File * * *", *text.splitlines()])
    ),
    "ascii records": lambda text: records(text.splitlines(), "ascii"),
    "ebcdic records": lambda text: records(text.splitlines()),
    "ebcdic numbered records": lambda text: records(numbered(text)),
    "ebcdic with line ends": lambda text: text.replace("\n", "\x85").encode("cp037"),
}
