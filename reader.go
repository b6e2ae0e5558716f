package tenon

import (
	"io"

	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// mostReadAtOnce is the size up to which putting off a read would save too little memory to matter.
const mostReadAtOnce = 64 << 10

// FromReaderAt is [FromBytes] for data at the start of r, which is read only when it is needed. A compiled
// function that captures the tensor keeps just what it uses: a weight's packed form, or the rows that it
// looks up. [Eval] reads all of it, for good. r must give the same bytes each time, or an error, which
// becomes that of the call that needed them. release, if not nil, is called once r will be read no more.
func FromReaderAt(r io.ReaderAt, s Shape, release func()) Tensor {
	hold := memory.Borrow(nil, release)
	defer hold.Release()
	return record("FromReaderAt", func() Tensor {
		s.usable()
		if r == nil {
			fault.Raise(ErrValue, "the reader is nil")
		}
		needsConverting := s.dtype == Bool || cpu.IsBigEndian
		if s.Bytes() > mostReadAtOnce && !needsConverting {
			hold.Retain()
			return fromBuffer(s, memory.FromFile(r, s.Bytes(), hold.Release))
		}
		buffer, err := memory.New(s.Bytes())
		if err == nil {
			err = memory.ReadFull(r, buffer.Bytes, 0)
		}
		if err != nil {
			panic(err)
		}
		makeNative(buffer.Bytes, s.dtype)
		return fromBuffer(s, buffer)
	})
}

// BlocksFromReaderAt is [FromReaderAt] for quantised data, as [FromBlocks] takes it.
func BlocksFromReaderAt(r io.ReaderAt, s Shape, f BlockFormat, release func()) Tensor {
	size := 0 // for a bad shape or format, which asBlocks reports
	if f.valid() && s.Err() == nil {
		values, bytes := f.Block()
		size = s.Count() / values * bytes
	}
	return asBlocks("BlocksFromReaderAt", FromReaderAt(r, NewShape(U8, size), release), s, f)
}
