package ir

import (
	"encoding/binary"
	"hash/maphash"
)

// A Digest stands for a long key, within one process.
type Digest [32]byte

// digestSeeds are random and never shown, so no input can be chosen to collide.
var digestSeeds = [len(Digest{}) / 8]maphash.Seed{
	maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed(),
}

// DigestOf hashes key once with each seed. crypto/sha256 would link the whole FIPS module into every program.
func DigestOf(key []byte) (d Digest) {
	for i, seed := range digestSeeds {
		binary.LittleEndian.PutUint64(d[8*i:], maphash.Bytes(seed, key))
	}
	return d
}
