// A set-up or a lesson, as the end of the page's address. That part never reaches the web host.
import * as v from "valibot";

export const MOST_FILE_BYTES = 32 * 1024;
const LONGEST_LINK = 64 * 1024;
const LONGEST_UNPACKED = 256 * 1024;

const Settings = v.pipe(v.array(v.pipe(v.string(), v.maxLength(1000))), v.maxLength(100));
const Name = v.pipe(v.string(), v.maxLength(200));
const StoredFile = v.strictObject({ name: Name, base64: v.string() });
const SetUp = v.strictObject({
  modes: v.pipe(v.array(Name), v.maxLength(20)),
  settings: Settings,
  file: v.optional(StoredFile),
});
const LessonChoice = v.strictObject({ source: v.union([Name, StoredFile]), settings: Settings });
const Link = v.union([v.strictObject({ watch: SetUp }), v.strictObject({ lesson: LessonChoice })]);

export type StoredFile = v.InferOutput<typeof StoredFile>;
export type SetUp = v.InferOutput<typeof SetUp>;
export type LessonChoice = v.InferOutput<typeof LessonChoice>;
export type Link = v.InferOutput<typeof Link>;

function toBase64(bytes: ArrayBuffer): string {
  return btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(""));
}

export async function storedFile(file: File): Promise<StoredFile> {
  if (file.size > MOST_FILE_BYTES) {
    throw new Error(
      `${file.name} is larger than the lab's limit of ${MOST_FILE_BYTES / 1024} KiB.`,
    );
  }
  return { name: file.name, base64: toBase64(await file.arrayBuffer()) };
}

/** Each line is a `KEY=VALUE`. */
export function settingsIn(text: string): string[] {
  const lines = text.split("\n").map((line) => line.trim());
  const settings = lines.filter((line) => line && !line.startsWith("#"));
  if (!v.is(Settings, settings)) {
    throw new Error("The lab takes at most 100 settings, each of at most 1000 characters.");
  }
  return settings;
}

export async function addressOf(link: Link): Promise<string> {
  const text = new Blob([JSON.stringify(link)]).stream();
  const packed = await new Response(
    text.pipeThrough(new CompressionStream("deflate")),
  ).arrayBuffer();
  const code = toBase64(packed).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new URL(`#${code}`, location.href).href;
}

/** The packing has a checksum, so a link that was cut or mistyped is never taken for another. */
export async function linkIn(hash: string): Promise<Link> {
  try {
    const code = v.parse(v.pipe(v.string(), v.maxLength(LONGEST_LINK)), hash.slice(1));
    const base64 = code.replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const unpacking = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const reader = unpacking.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      text = v.parse(v.pipe(v.string(), v.maxLength(LONGEST_UNPACKED)), text + part.value);
    }
    return v.parse(Link, JSON.parse(text));
  } catch {
    throw new Error("This link is damaged or was cut short. Ask for it again.");
  }
}
