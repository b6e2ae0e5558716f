package capi

import (
	"runtime"
	"unsafe"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// Buffer is an array on one device.
type Buffer uintptr

// bufferTypes has the values of PJRT_Buffer_Type.
var bufferTypes = [...]int32{
	dtype.Bool: 1, dtype.I8: 2, dtype.I16: 3, dtype.I32: 4, dtype.I64: 5,
	dtype.U8: 6, dtype.U16: 7, dtype.U32: 8, dtype.U64: 9,
	dtype.F16: 10, dtype.F32: 11, dtype.F64: 12, dtype.BF16: 13, dtype.C64: 14, dtype.C128: 15,
	dtype.F8E5M2: 16, dtype.F8E4M3FN: 17, dtype.F8E4M3B11FNUZ: 18, dtype.F8E5M2FNUZ: 19, dtype.F8E4M3FNUZ: 20,
	dtype.I4: 21, dtype.U4: 22,
}

const immutableUntilTransferCompletes = 1

// Upload copies row-major data, which has a whole byte for each 4-bit element, to a device.
func (c *Client) Upload(to Device, dt dtype.DType, dims []int, data []byte) (Buffer, error) {
	if c.handle == 0 {
		return 0, ErrCompileOnly
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	args := &struct {
		header
		client    uintptr
		data      *byte
		kind      int32
		dims      span[int]
		strides   span[int]
		semantics int32
		device    uintptr
		_, _      uintptr // the memory and the layout
		done      uintptr
		buffer    Buffer
	}{
		client: c.handle, data: lend(&pins, data).first, kind: bufferTypes[dt], dims: lend(&pins, dims),
		semantics: immutableUntilTransferCompletes, device: to.handle,
	}
	if err := call(c.api, clientBufferFromHostBuffer, args); err != nil {
		return 0, err
	}
	if err := c.api.await(args.done); err != nil {
		c.Free(args.buffer)
		return 0, err
	}
	return args.buffer, nil
}

// tiledLayout is PJRT_Buffer_MemoryLayout.
type tiledLayout struct {
	header
	tiled struct {
		header
		minorToMajor span[int]
		_            [3]uintptr // the tiles
	}
	_ int32 // which member of the union is set
}

// Download is the inverse of Upload. The device may keep the axes in any order.
func (c *Client) Download(b Buffer, rank int, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	order := make([]int, rank)
	for i := range order {
		order[i] = rank - 1 - i
	}
	layout := make([]tiledLayout, 1)
	layout[0].setSize(unsafe.Sizeof(layout[0]))
	layout[0].tiled.setSize(unsafe.Sizeof(layout[0].tiled))
	layout[0].tiled.minorToMajor = lend(&pins, order)
	args := &struct {
		header
		buffer Buffer
		layout *tiledLayout
		into   span[byte]
		done   uintptr
	}{buffer: b, layout: lend(&pins, layout).first, into: lend(&pins, into)}
	if err := call(c.api, bufferToHostBuffer, args); err != nil {
		return err
	}
	return c.api.await(args.done)
}

// Size returns how many bytes of its device's memory a buffer takes.
func (c *Client) Size(b Buffer) (int, error) {
	return ask[int](c.api, bufferOnDeviceSizeInBytes, uintptr(b))
}

// Free gives a buffer up. Its memory lasts until the work that uses it has ended.
func (c *Client) Free(b Buffer) { c.api.destroy(bufferDestroy, uintptr(b)) }
