package memory

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

const (
	fetchedBytes = 8 << 10 // the least that is brought into memory
	longestRead  = 1 << 20 // between two checks of the context
)

// backing is the file behind a buffer, and as much of it as has been brought into memory for good.
type backing struct {
	size int
	used atomic.Bool // by Use

	mu      sync.RWMutex
	file    io.ReaderAt // nil once all of it is kept
	close   func()
	kept    *Buffer       // nil until the first part is needed
	present []atomic.Bool // for each fetchedBytes of kept
	missing int           // of those
}

// FromFile returns a buffer that has no Bytes, with one holder. Its values are the first size bytes of
// file, which are read when they are needed. It calls release, if not nil, once it will read no more.
func FromFile(file io.ReaderAt, size int, release func()) *Buffer {
	f := &backing{size: size, file: file, close: release}
	b := Borrow(nil, f.free)
	b.backing = f
	return b
}

func (f *backing) free() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closeFile()
	if f.kept != nil {
		f.kept.Release()
		f.kept = nil
	}
}

func (f *backing) closeFile() {
	if f.close != nil {
		f.close()
	}
	f.file, f.close = nil, nil
}

// InFile reports whether b came from FromFile. The methods below are for such a buffer, which the caller holds.
func (b *Buffer) InFile() bool { return b.backing != nil }

// Load returns the values in an ordinary buffer, with a hold for the caller. They stay in memory as long as b lasts.
func (b *Buffer) Load(ctx context.Context) (*Buffer, error) {
	if kept := b.backing.whole(); kept != nil {
		return kept, nil
	}
	bytes, err := b.Sparse()
	if err != nil {
		return nil, err
	}
	adviseHugePages(bytes)
	for first := 0; first < len(bytes); first += longestRead {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := b.Fetch(first, min(first+longestRead, len(bytes))); err != nil {
			return nil, err
		}
	}
	return b.backing.whole(), nil
}

// whole returns the kept buffer with a hold for the caller, or nil if any of it is missing.
func (f *backing) whole() *Buffer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.kept == nil || f.missing > 0 {
		return nil
	}
	f.kept.Retain()
	return f.kept
}

// Peek is Load, but what it reads stays in memory only until the caller releases it.
func (b *Buffer) Peek(ctx context.Context) (*Buffer, error) {
	if kept := b.backing.whole(); kept != nil {
		return kept, nil
	}
	values, err := newForReading(b.backing.size)
	if err != nil {
		return nil, err
	}
	adviseHugePages(values.Bytes)
	for first := 0; first < len(values.Bytes) && err == nil; first += longestRead {
		err = ctx.Err()
		if err == nil {
			err = b.Read(values.Bytes[first:min(first+longestRead, len(values.Bytes))], first)
		}
	}
	if err != nil {
		values.Release()
		return nil, err
	}
	return values, nil
}

// Use is Peek the first time and Load after that, so a weight that is only converted is never kept.
func (b *Buffer) Use(ctx context.Context) (*Buffer, error) {
	if b.backing.used.Swap(true) {
		return b.Load(ctx)
	}
	return b.Peek(ctx)
}

// newForReading keeps a large buffer out of the heap and the pools, where it would outlast its release.
func newForReading(size int) (*Buffer, error) {
	if size < SparseSize {
		return New(size)
	}
	return Zeros(size)
}

// Read fills part with the values from offset on, and keeps nothing.
func (b *Buffer) Read(part []byte, offset int) error {
	f := b.backing
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.file == nil {
		copy(part, f.kept.Bytes[offset:])
		return nil
	}
	return ReadFull(f.file, part, offset)
}

// ReadFull fills part from an offset in a file. Its error is a fault that wraps the file's own.
func ReadFull(file io.ReaderAt, part []byte, offset int) error {
	n, err := file.ReadAt(part, int64(offset))
	switch {
	case n == len(part):
		return nil
	case err == nil, errors.Is(err, io.EOF):
		return fault.New(io.ErrUnexpectedEOF, "the tensor's data is cut off after %d bytes", offset+n)
	}
	return fault.New(err, "%v", err)
}

// Sparse returns the memory that Fetch fills, which lasts as long as b. The rest of it takes no pages.
func (b *Buffer) Sparse() ([]byte, error) {
	f := b.backing
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kept == nil {
		kept, err := newForReading(f.size)
		if err != nil {
			return nil, err
		}
		f.kept = kept
		f.missing = (f.size + fetchedBytes - 1) / fetchedBytes
		f.present = make([]atomic.Bool, f.missing)
	}
	return f.kept.Bytes, nil
}

// Fetch makes the bytes from first to end valid in what Sparse has returned. If they are, it takes no lock.
func (b *Buffer) Fetch(first, end int) error {
	f := b.backing
	stop := (end + fetchedBytes - 1) / fetchedBytes
	for piece := first / fetchedBytes; piece < stop; piece++ {
		if f.present[piece].Load() {
			continue
		}
		if err := f.fill(piece, stop); err != nil {
			return err
		}
	}
	return nil
}

// fill reads the pieces from first on, up to stop or to one that is present.
func (f *backing) fill(first, stop int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := first
	for end < stop && !f.present[end].Load() {
		end++
	}
	if end == first {
		return nil // another goroutine was quicker
	}
	part := f.kept.Bytes[first*fetchedBytes : min(end*fetchedBytes, f.size)]
	if err := ReadFull(f.file, part, first*fetchedBytes); err != nil {
		return err
	}
	for piece := first; piece < end; piece++ {
		f.present[piece].Store(true)
	}
	f.missing -= end - first
	if f.missing == 0 {
		f.closeFile()
	}
	return nil
}
