// Package memory allocates and recycles the bytes behind tensors.
package memory

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// Buffer is the storage of an evaluated tensor. The garbage collector frees it;
// counting its holders only lets Release hand it back sooner.
type Buffer struct {
	Bytes  []byte
	Remote *device.Array // in place of Bytes, for values on a device

	holders atomic.Int64
	pooled  bool     // Bytes came from New and may serve again
	cold    bool     // see Cold
	pages   *pages   // holds Bytes if they came from Zeros
	release func()   // tells the owner of borrowed bytes that they are free
	backing *backing // has the values, in place of Bytes, if they came from FromFile
	id      atomic.Uint64
}

// inlineBytes is the most that share one allocation with their Buffer.
const inlineBytes = 64

// New returns a buffer of unspecified contents, with one holder.
func New(size int) (*Buffer, error) {
	if size <= inlineBytes && !Guarded() {
		both := new(struct {
			Buffer
			words [inlineBytes / 8]uint64
		})
		both.Bytes, both.pooled = BytesOf(both.words[:])[:size:size], true
		both.holders.Store(1)
		return &both.Buffer, nil
	}
	b := &Buffer{Bytes: results.take(size), pooled: true}
	if b.Bytes == nil {
		var err error
		if b.Bytes, err = allocate(size, dropped.get); err != nil {
			return nil, err
		}
		b.cold = size >= smallestCounted
	}
	b.holders.Store(1)
	return b, nil
}

// Cold reports whether New took a large block from the heap, where memory lies unused from one collection
// to the next and so leaves the caches.
func (b *Buffer) Cold() bool { return b.cold }

// Borrow returns a buffer over bytes that someone else owns, with one holder.
// It calls release, if not nil, once nothing needs them.
func Borrow(bytes []byte, release func()) *Buffer {
	b := &Buffer{Bytes: bytes}
	b.holders.Store(1)
	if release != nil {
		b.release = sync.OnceFunc(release)
		runtime.AddCleanup(b, func(release func()) { release() }, b.release)
	}
	return b
}

// Retain adds a holder. It fails if the last one has already left.
func (b *Buffer) Retain() bool {
	for {
		holders := b.holders.Load()
		if holders == 0 {
			return false
		}
		if b.holders.CompareAndSwap(holders, holders+1) {
			return true
		}
	}
}

// Release removes a holder. The last one's leaving gives the bytes up.
func (b *Buffer) Release() {
	if b.holders.Add(-1) != 0 {
		return
	}
	if b.pooled {
		results.put(b.Bytes)
	}
	if b.pages != nil {
		b.pages.free()
	}
	if b.release != nil {
		b.release()
	}
	b.Bytes = nil
}

// ReleaseAll releases every buffer that is not nil.
func ReleaseAll(buffers []*Buffer) {
	for _, b := range buffers {
		if b != nil {
			b.Release()
		}
	}
}

var lastID atomic.Uint64

// ID returns a number that no other buffer ever has.
func (b *Buffer) ID() uint64 {
	if b.id.Load() == 0 {
		b.id.CompareAndSwap(0, lastID.Add(1))
	}
	return b.id.Load()
}

// As views bytes as elements, which they must be aligned for.
func As[T any](bytes []byte) []T {
	var element T
	count := len(bytes) / int(unsafe.Sizeof(element))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), count)
}

// BytesOf views elements as bytes.
func BytesOf[T any](elements []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(element)))
}

// Address returns where bytes start. The caller keeps them alive while it uses the number.
func Address(bytes []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) }
