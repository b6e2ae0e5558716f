// Package modelfile reads a file as it was when it was opened, or fails with an error that names it.
// Weights are read long after that, by when the file may have been overwritten, cut, renamed or deleted.
//
// Each block gets a checksum soon after Open, which every later read must match. Until it has one,
// the file's size and timestamps vouch for it. They alone would not do: renaming a file changes them
// just as overwriting it and restoring its modification time does.
package modelfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

const (
	blockBytes = 8 << 10   // that share a checksum: few, since a table of embeddings is read a row at a time
	sweepBytes = 256 << 10 // that are summed in one read, and stay in the cache meanwhile

	// mostBytes bounds the memory that the checksums take, which is a thousandth of the file's size.
	mostBytes = 1 << 40

	hasSum = 1 << 32 // sets a checksum of 0 apart from none
)

// ErrChanged means that the bytes which a file had when it was opened can no longer be read.
var ErrChanged = errors.New("the file was overwritten or cut while in use; load it again")

// File is an open file and a count of its holders. It is safe for use by many goroutines at once.
type File struct {
	file    *os.File
	opened  Stamp
	sums    []atomic.Uint64 // of each block
	holders atomic.Int64
}

// Open opens a regular file. The result has one holder.
func Open(path string) (*File, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	if !f.opened.isRecent() {
		go f.sumAll() //nolint:errcheck // whoever needs the block that failed meets the same error
		return f, nil
	}
	if err := f.sumAll(); err != nil {
		f.Release()
		return nil, err
	}
	return f, nil
}

func open(path string) (*File, error) {
	// Opening a named pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	f.holders.Store(1)
	f.opened, err = StampOf(file)
	if err == nil && f.Size() > mostBytes {
		err = fmt.Errorf("%s has %d bytes, and the limit is 1 TiB", path, f.Size())
	}
	if err != nil {
		f.Release()
		return nil, err
	}
	f.sums = make([]atomic.Uint64, (f.Size()+blockBytes-1)/blockBytes)
	return f, nil
}

// Size returns the number of bytes that the file had when it was opened.
func (f *File) Size() int64 { return f.opened.info.Size() }

// Retain adds a holder. The caller is one already.
func (f *File) Retain() { f.holders.Add(1) }

// Release removes a holder. The last one's leaving closes the file.
func (f *File) Release() {
	if f.holders.Add(-1) == 0 {
		_ = f.file.Close() // nothing was written
	}
}

// sumAll gives every block its checksum. Closing the file stops it.
func (f *File) sumAll() error {
	space := make([]byte, min(sweepBytes, f.Size()))
	for offset := int64(0); offset < f.Size(); offset += sweepBytes {
		part := space[:min(sweepBytes, f.Size()-offset)]
		if f.isSummed(offset, len(part)) {
			continue
		}
		if err := f.readBlocks(part, offset); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) isSummed(offset int64, length int) bool {
	for at := offset; at < offset+int64(length); at += blockBytes {
		if f.sums[at/blockBytes].Load() == 0 {
			return false
		}
	}
	return true
}

var spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fmt.Errorf("%s: negative offset %d", f.file.Name(), offset)
	}
	for n < len(p) {
		rest, at := p[n:], offset+int64(n)
		if at >= f.Size() {
			return n, io.EOF
		}
		length := int(min(int64(len(rest)), f.Size()-at)) / blockBytes * blockBytes
		if at%blockBytes == 0 && length > 0 {
			err = f.readBlocks(rest[:length], at)
		} else {
			length, err = f.readWithinBlock(rest, at)
		}
		if err != nil {
			return n, err
		}
		n += length
	}
	return n, nil
}

// readWithinBlock reads up to the end of the block that offset lies in, all of which it must check.
func (f *File) readWithinBlock(p []byte, offset int64) (int, error) {
	space := spareBlocks.Get().(*[blockBytes]byte)
	defer spareBlocks.Put(space)
	start := offset - offset%blockBytes
	block := space[:min(blockBytes, f.Size()-start)]
	if err := f.readBlocks(block, start); err != nil {
		return 0, err
	}
	return copy(p, block[offset-start:]), nil
}

// readBlocks reads whole blocks, of which the file's last may be short.
func (f *File) readBlocks(p []byte, offset int64) error {
	_, err := f.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return f.naming(ErrChanged)
	}
	if err != nil {
		return err
	}
	// A write changes the timestamps before the bytes, so it is enough to look afterwards.
	if !f.isSummed(offset, len(p)) {
		if err := f.opened.Check(f.file); err != nil {
			return f.naming(err)
		}
	}
	table := crc32.MakeTable(crc32.Castagnoli)
	for start := 0; start < len(p); start += blockBytes {
		sum := hasSum | uint64(crc32.Checksum(p[start:min(start+blockBytes, len(p))], table))
		known := &f.sums[(offset+int64(start))/blockBytes]
		if !known.CompareAndSwap(0, sum) && known.Load() != sum {
			return f.naming(ErrChanged)
		}
	}
	return nil
}

func (f *File) naming(err error) error { return fmt.Errorf("%s: %w", f.file.Name(), err) }
