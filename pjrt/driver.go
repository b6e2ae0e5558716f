package pjrt

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/pjrt/internal/capi"
)

// driver is a plugin as the engine sees it.
type driver struct {
	client   *capi.Client
	flags    []byte
	identity string // all that a compiled program depends on, but for its module and its options
	usage    *usage

	approximates bool // see ApproximatesF32

	// collective lets one program at a time run on several units. Two that reached
	// them in different orders would wait for each other for ever.
	collective sync.Mutex
}

func newDriver(client *capi.Client, flags []byte, library string) *driver {
	identity := library + hardwareIdentity(client)
	return &driver{
		client: client, flags: flags, identity: identity, usage: newUsage(len(client.Devices)),
		approximates: strings.EqualFold(client.Platform, cuda),
	}
}

// ApproximatesF32 tells the writer of StableHLO that the device's F32 quotients and square roots are not
// correctly rounded. XLA chooses such instructions on NVIDIA's GPUs, and has no option against them.
func (d *driver) ApproximatesF32() bool { return d.approximates }

// failed gives a plugin's error the kind and the hint that a user needs.
func failed(doing string, err error) error {
	if isOutOfMemory(err) {
		const advice = "Release or Donate what is no longer needed"
		return fault.New(fault.ErrMemory, "the device has too little memory to %s; %s: %v", doing, advice, err)
	}
	return fault.New(fault.ErrBackend, "XLA could not %s: %v", doing, err)
}

func isOutOfMemory(err error) bool {
	reported, ok := errors.AsType[*capi.Error](err)
	return ok && reported.OutOfMemory
}

func (d *driver) Upload(unit int, dt dtype.DType, dims []int, data []byte) (device.Shard, error) {
	if dt.Bits() < 8 {
		data = device.Unpack(data, dt, ir.Product(dims))
	}
	buffer, err := withMemory(true, func() (capi.Buffer, error) {
		return d.client.Upload(d.client.Devices[unit], dt, dims, data)
	})
	if err != nil {
		return nil, failed("take a tensor", err)
	}
	return d.newShard(unit, buffer), nil
}

func (d *driver) Compile(module device.Module, units []int) (device.Executable, error) {
	var text bytes.Buffer
	if err := module.WriteStableHLO(&text); err != nil {
		return nil, err
	}
	var ids []int
	for _, unit := range units {
		ids = append(ids, d.client.Devices[unit].ID)
	}
	compiled, err := d.compileCached(text.Bytes(), append(encodeAssignment(ids), d.flags...))
	if err != nil {
		const hint = "the CPU can run it, and Func.WriteStableHLO shows what XLA was given"
		return nil, failed("compile the program ("+hint+")", err)
	}
	return &executable{driver: d, compiled: compiled, units: units}, nil
}

type executable struct {
	*driver
	compiled *capi.Executable
	units    []int
}

func (e *executable) Run(args [][]device.Shard, results int, kept []int) ([][]device.Shard, error) {
	inputs := make([][]capi.Buffer, len(args))
	for i := range args {
		for _, arg := range args[i] {
			inputs[i] = append(inputs[i], arg.(*shard).buffer)
		}
	}
	if len(e.units) > 1 {
		e.collective.Lock()
		defer e.collective.Unlock()
	}
	nothingDonated := len(kept) == len(args[0])
	outputs, err := withMemory(nothingDonated, func() ([][]capi.Buffer, error) {
		return e.compiled.Run(inputs, results, kept)
	})
	if err != nil {
		return nil, failed("run the program", err)
	}
	shards := make([][]device.Shard, len(outputs))
	for i, unit := range e.units {
		for _, buffer := range outputs[i] {
			shards[i] = append(shards[i], e.newShard(unit, buffer))
		}
	}
	return shards, nil
}

type shard struct {
	*driver
	buffer      capi.Buffer
	unit, bytes int
}

func (d *driver) newShard(unit int, buffer capi.Buffer) *shard {
	bytes, _ := d.client.Size(buffer) // a plugin that cannot tell only has its memory collected later
	d.usage.grow(unit, bytes)
	return &shard{driver: d, buffer: buffer, unit: unit, bytes: bytes}
}

func (s *shard) Free() {
	s.client.Free(s.buffer)
	s.usage.shrink(s.unit, s.bytes)
}

func (s *shard) Download(dt dtype.DType, dims []int, into []byte) error {
	whole := into
	if dt.Bits() < 8 {
		whole = make([]byte, ir.Product(dims))
	}
	if err := s.client.Download(s.buffer, len(dims), whole); err != nil {
		return failed("return a tensor", err)
	}
	if dt.Bits() < 8 {
		device.Pack(into, whole)
	}
	return nil
}
