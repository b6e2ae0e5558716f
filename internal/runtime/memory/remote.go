package memory

import "github.com/tenon-ml/tenon/internal/runtime/device"

// OnDevice returns a buffer that has no Bytes, with one holder. It frees the array once nothing needs it.
func OnDevice(array *device.Array) *Buffer {
	b := Borrow(nil, array.Free)
	b.Remote = array
	return b
}

// Seize reports whether the caller is b's only holder. If so nobody else can become one, so it may
// overwrite the values, and it frees b.Remote itself in place of releasing b.
func (b *Buffer) Seize() bool { return b.holders.CompareAndSwap(1, 0) }
