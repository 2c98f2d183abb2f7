// The small file that Git LFS commits in place of a large one.

/** Every pointer is smaller than this. */
export const LFS_POINTER_BYTES = 1024;

export interface LfsPointer {
  sha256: string;
  size: number;
}

const POINTER =
  /^version https:\/\/git-lfs\.github\.com\/spec\/v1\r?\n(?:ext-.*\r?\n)*oid sha256:([\da-f]{64})\r?\nsize (\d{1,15})\s*$/;

export function parseLfsPointer(bytes: Buffer): LfsPointer | undefined {
  const [, sha256, size] = POINTER.exec(bytes.toString()) ?? [];
  return sha256 ? { sha256, size: Number(size) } : undefined;
}
