package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
)

var errCorrupt = errors.New("the download is corrupt")

// verify checks size bytes of content against what the server announced. The
// Hub's ETag is the SHA-256 of a large file, and Git's object id for any other.
func verify(ctx context.Context, content io.ReaderAt, size int64, info fileInfo) error {
	if info.size != unknownSize && size != info.size {
		return fmt.Errorf("%w: it has %d bytes, not %d", errCorrupt, size, info.size)
	}
	var digests []hash.Hash
	switch {
	case isHex(info.etag, 2*sha256.Size):
		digests = []hash.Hash{sha256.New(), gitObject(sha256.New(), size)}
	case isHex(info.etag, 2*sha1.Size):
		digests = []hash.Hash{gitObject(sha1.New(), size), sha1.New()} // a mirror may give the plain SHA-1
	default:
		return nil
	}
	for _, digest := range digests {
		const step = 16 << 20 // between looks at ctx
		for offset := int64(0); offset < size; offset += step {
			if err := ctx.Err(); err != nil {
				return err
			}
			if _, err := io.Copy(digest, io.NewSectionReader(content, offset, step)); err != nil {
				return err
			}
		}
		if hex.EncodeToString(digest.Sum(nil)) == info.etag {
			return nil
		}
	}
	return fmt.Errorf("%w: its checksum is not %s", errCorrupt, info.etag)
}

// gitObject starts digest as Git does for a file of this size.
func gitObject(digest hash.Hash, size int64) hash.Hash {
	fmt.Fprintf(digest, "blob %d\x00", size)
	return digest
}

func isChecksum(etag string) bool { return isHex(etag, 2*sha256.Size) || isHex(etag, 2*sha1.Size) }
