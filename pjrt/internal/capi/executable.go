package capi

import (
	"cmp"
	"runtime"
	"slices"
	"unsafe"
)

// Executable is a compiled program. The garbage collector frees it.
type Executable struct {
	client *Client
	handle uintptr
}

// program is PJRT_Program.
type program struct {
	header
	code, format span[byte]
	_            spare
}

// Compile takes a module as MLIR text, and a CompileOptionsProto that must not be empty.
func (c *Client) Compile(module, options []byte) (*Executable, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	source := lend(&pins, []program{{code: lend(&pins, module), format: lend(&pins, []byte("mlir"))}}).first
	source.setSize(unsafe.Sizeof(*source))
	if c.handle == 0 {
		return c.compileForTopology(source, lend(&pins, options))
	}
	args := &struct {
		header
		client     uintptr
		program    *program
		options    span[byte]
		executable uintptr
	}{client: c.handle, program: source, options: lend(&pins, options)}
	if err := call(c.api, clientCompile, args); err != nil {
		return nil, err
	}
	return c.adopt(args.executable, loadedExecutableDestroy), nil
}

func (c *Client) compileForTopology(source *program, options span[byte]) (*Executable, error) {
	args := &struct {
		header
		topology   uintptr
		program    *program
		options    span[byte]
		_          uintptr // a client
		executable uintptr
	}{topology: c.topology, program: source, options: options}
	if err := call(c.api, compile, args); err != nil {
		return nil, err
	}
	return c.adopt(args.executable, executableDestroy), nil
}

func (c *Client) adopt(handle uintptr, destroy slot) *Executable {
	e := &Executable{client: c, handle: handle}
	runtime.AddCleanup(e, func(handle uintptr) { c.api.destroy(destroy, handle) }, handle)
	return e
}

// Serialize returns what Deserialize takes.
func (e *Executable) Serialize() (data []byte, err error) {
	defer runtime.KeepAlive(e)
	api, handle := e.client.api, e.handle
	if e.client.handle != 0 {
		handle, err = ask[uintptr](api, loadedExecutableGet, handle)
		if err != nil {
			return nil, err
		}
		defer api.destroy(executableDestroy, handle)
	}
	serialized, err := ask[struct {
		data    span[byte]
		owner   unsafe.Pointer
		deleter uintptr
	}](api, executableSerialize, handle)
	if err != nil {
		return nil, err
	}
	defer callC(serialized.deleter, serialized.owner)
	return slices.Clone(serialized.data.slice()), nil
}

// Deserialize loads an executable that the same plugin made for the same hardware.
func (c *Client) Deserialize(data []byte) (*Executable, error) {
	if c.handle == 0 {
		return nil, ErrCompileOnly
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	args := &struct {
		header
		client     uintptr
		data       span[byte]
		executable uintptr
		_          span[byte] // other options
	}{client: c.handle, data: lend(&pins, data)}
	if err := call(c.api, executableDeserializeAndLoad, args); err != nil {
		return nil, err
	}
	return c.adopt(args.executable, loadedExecutableDestroy), nil
}

// executeOptions is PJRT_ExecuteOptions.
type executeOptions struct {
	header
	_          [5]uintptr // callbacks, and the launch's number
	notDonated span[int]
	_          spare
}

// Run takes the arguments of each device, and waits for so many results from each.
func (e *Executable) Run(inputs [][]Buffer, results int, notDonated []int) ([][]Buffer, error) {
	c := e.client
	if c.handle == 0 {
		return nil, ErrCompileOnly
	}
	defer runtime.KeepAlive(e)
	var pins runtime.Pinner
	defer pins.Unpin()
	outputs, events := make([][]Buffer, len(inputs)), make([]uintptr, len(inputs))
	var inputLists, outputLists []*Buffer
	for i := range inputs {
		outputs[i] = make([]Buffer, results)
		inputLists = append(inputLists, lend(&pins, inputs[i]).first)
		outputLists = append(outputLists, lend(&pins, outputs[i]).first)
	}
	options := lend(&pins, []executeOptions{{notDonated: lend(&pins, notDonated)}}).first
	options.setSize(unsafe.Sizeof(*options))
	err := call(c.api, loadedExecutableExecute, &struct {
		header
		executable uintptr
		options    *executeOptions
		inputs     span[*Buffer]
		inputCount int
		outputs    **Buffer
		events     *uintptr
		_          uintptr // a device other than those compiled for
	}{
		executable: e.handle, options: options, inputs: lend(&pins, inputLists), inputCount: len(inputs[0]),
		outputs: lend(&pins, outputLists).first, events: lend(&pins, events).first,
	})
	if err != nil {
		return nil, err
	}
	for _, event := range events {
		err = cmp.Or(err, c.api.await(event))
	}
	if err != nil {
		for _, b := range slices.Concat(outputs...) {
			c.Free(b)
		}
		return nil, err
	}
	return outputs, nil
}
