// Package capi calls the PJRT C API, which pjrt_c_api.h in OpenXLA defines.
//
// Each function of that API takes a pointer to a struct of its own, written out here at the place
// of the call. The layouts are those of 64-bit systems, where Go pads as C does.
package capi

import (
	"fmt"
	"runtime"
	"unsafe"
)

// slot is a function's place in the plugin's table.
type slot int

const (
	errorDestroy                 slot = 0
	errorMessage                 slot = 1
	errorGetCode                 slot = 2
	pluginInitialize             slot = 3
	eventDestroy                 slot = 5
	eventAwait                   slot = 8
	clientCreate                 slot = 10
	clientPlatformName           slot = 12
	clientPlatformVersion        slot = 14
	clientAddressableDevices     slot = 16
	clientCompile                slot = 20
	clientBufferFromHostBuffer   slot = 22
	deviceDescriptionID          slot = 23
	deviceDescriptionKind        slot = 26
	deviceGetDescription         slot = 29
	executableDestroy            slot = 40
	executableSerialize          slot = 49
	loadedExecutableDestroy      slot = 50
	loadedExecutableGet          slot = 51
	loadedExecutableExecute      slot = 55
	executableDeserializeAndLoad slot = 56
	bufferDestroy                slot = 58
	bufferOnDeviceSizeInBytes    slot = 64
	bufferToHostBuffer           slot = 70
	topologyCreate               slot = 82
	topologyPlatformName         slot = 84
	topologyDeviceDescriptions   slot = 86
	compile                      slot = 89

	slotCount = 90
)

// The versions that this package can call. A new major version changes the layouts.
const (
	majorVersion      = 0
	leastMinorVersion = 81
)

// header begins every struct. Its size tells the plugin which fields the caller knows.
type header struct{ size, _ uintptr }

func (h *header) setSize(size uintptr) { h.size = size }

// spare follows a struct in place of the fields that later versions of the API add. A plugin
// may refuse a struct that is shorter than its own, and takes a field of zeros for its default.
type spare [256]byte

// extension is PJRT_Extension_Base, which begins each item of a list.
type extension struct {
	_    uintptr
	kind int32
	next *extension
}

const gpuCustomCallExtension = 0

// API is a plugin's table of functions, PJRT_Api.
type API struct {
	size       uintptr
	extensions *extension
	version    struct {
		header
		major, minor int32
	}
	functions [slotCount]uintptr
}

// Open loads and initialises a plugin. It must be called only once for each library.
func Open(path string) (*API, error) {
	table, err := loadTable(path)
	if err != nil {
		return nil, err
	}
	if err := table.checkVersion(); err != nil {
		return nil, err
	}
	return table, call(table, pluginInitialize, &struct{ header }{})
}

func (a *API) checkVersion() error {
	if a.version.major != majorVersion || a.version.minor < leastMinorVersion || a.size < unsafe.Sizeof(*a) {
		return fmt.Errorf("it has version %s of the PJRT API, and Tenon needs %d.%d or a later %[2]d.x; "+
			"install another release of it",
			a.Version(), majorVersion, leastMinorVersion)
	}
	return nil
}

// Version returns the version of the API that the plugin implements.
func (a *API) Version() string { return fmt.Sprintf("%d.%d", a.version.major, a.version.minor) }

// IsGPU reports whether the plugin is XLA's own for GPUs, whatever its file is called.
func (a *API) IsGPU() bool {
	for e := a.extensions; e != nil; e = e.next {
		if e.kind == gpuCustomCallExtension {
			return true
		}
	}
	return false
}

// Error is a failure that a plugin reported.
type Error struct {
	Message     string
	OutOfMemory bool
}

func (e *Error) Error() string { return e.Message }

const codeResourceExhausted = 8

type arguments[T any] interface {
	*T
	setSize(uintptr)
}

// send calls a function and returns what it does: a PJRT_Error, or nothing of meaning if it is void.
func send[T any, P arguments[T]](a *API, function slot, args P) uintptr {
	padded := &struct {
		args T
		_    spare
	}{args: *args}
	P(&padded.args).setSize(unsafe.Sizeof(*padded))
	result := callC(a.functions[function], unsafe.Pointer(padded))
	*args = padded.args
	return result
}

// call is send for a function that can fail.
func call[T any, P arguments[T]](a *API, function slot, args P) error {
	return a.takeError(send(a, function, args))
}

// takeError reads and frees a PJRT_Error, which may be null.
func (a *API) takeError(failure uintptr) error {
	if failure == 0 {
		return nil
	}
	defer send(a, errorDestroy, &handleOnly{handle: failure})
	message := &query[span[byte]]{handle: failure}
	send(a, errorMessage, message)
	code := &query[int32]{handle: failure}
	send(a, errorGetCode, code)
	return &Error{Message: string(message.answer.slice()), OutOfMemory: code.answer == codeResourceExhausted}
}

// handleOnly and query are the arguments of the many functions that take one object.
type (
	handleOnly struct {
		header
		handle uintptr
	}
	query[T any] struct {
		header
		handle uintptr
		answer T
	}
)

func ask[T any](a *API, function slot, handle uintptr) (T, error) {
	args := &query[T]{handle: handle}
	err := call(a, function, args)
	return args.answer, err
}

func (a *API) askText(function slot, handle uintptr) (string, error) {
	text, err := ask[span[byte]](a, function, handle)
	return string(text.slice()), err
}

// destroy frees an object, which fails only if it is not one.
func (a *API) destroy(function slot, handle uintptr) {
	_ = call(a, function, &handleOnly{handle: handle})
}

// await waits for an event and frees it.
func (a *API) await(event uintptr) error {
	defer a.destroy(eventDestroy, event)
	return call(a, eventAwait, &handleOnly{handle: event})
}

// span is a pointer followed by a count.
type span[T any] struct {
	first *T
	count int
}

func (s span[T]) slice() []T { return unsafe.Slice(s.first, s.count) }

// lend pins elements, since C finds them through another Go pointer.
func lend[T any](pins *runtime.Pinner, elements []T) span[T] {
	if len(elements) == 0 {
		return span[T]{}
	}
	pins.Pin(&elements[0])
	return span[T]{&elements[0], len(elements)}
}
