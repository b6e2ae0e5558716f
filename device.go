package tenon

import (
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// Device is where tensors lie and are computed. It is a comparable value, and the zero Device
// is the CPU. Package pjrt offers others, and [NewMesh] makes one of several.
//
// An operation's result lies where its operands do, and operands on different devices are an
// [ErrValue]. But a tensor of one element, and one made from no data, such as by [Zeros] or
// an [RNG], goes wherever it is needed until [Tensor.To] gives it a device.
type Device device.Ref

// DefaultDevice returns the device on which new tensors lie: the CPU.
func DefaultDevice() Device { return Device{} }

func (d Device) id() device.ID { return device.Ref(d).ID() }

// String names the device, as "cpu" or "cuda:0".
func (d Device) String() string { return d.id().String() }

// Device returns where t lies, or will once it is evaluated.
func (t Tensor) Device() Device {
	if t.node == nil {
		return DefaultDevice()
	}
	return Device(t.node.Place().Ref())
}

// To returns t on a device. If it is there already, nothing is copied. The copy is made at
// evaluation, and a gradient goes back the same way. Leaving a mesh drops the marks of [Tensor.Shard].
func (t Tensor) To(d Device) Tensor {
	return record("To", func() Tensor {
		if t.Device() == d {
			return t
		}
		return t.movedTo(d.id())
	}, t)
}

func (t Tensor) movedTo(place device.ID) Tensor {
	s := *t.shape
	if t.node.Place().Device().Mesh != nil {
		s = s.marked(nil)
	}
	split := s.splitOn(place)
	if data, steps := ir.QuantizedView(t.node); data != nil && split == 0 {
		return newTensor(ir.Replay(ir.NewTransfer(data, place, 0), steps, nil), s)
	}
	return newTensor(ir.NewTransfer(t.node, place, split), s)
}

// Device returns the device that [OnDevice] gave f, or else the default one.
func (f *Func[In, Out]) Device() Device { return f.core().device() }

func (f *function) device() Device { return Device(f.options.Device.Ref()) }

// OnDevice has a compiled function compute on a device, and leave its results there. Without
// it, the function uses the device of its arguments or of the tensors that it captures. Either
// way, arguments on the CPU are copied in at each call, and captured tensors only once.
//
// A [Stream] with this option computes the CPU's tensors on the device, and brings them back.
func OnDevice(d Device) Option {
	return Option{func(o *engine.Options) error {
		o.Device = d.id()
		return nil
	}}
}
