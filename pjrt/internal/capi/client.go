package capi

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"unsafe"
)

// Client is a plugin's runtime. It lasts as long as the process.
type Client struct {
	Platform string
	Version  string
	Devices  []Device

	api      *API
	handle   uintptr
	topology uintptr // in place of handle, for hardware that is only described
}

// Device is one of a client's devices.
type Device struct {
	ID   int
	Kind string

	handle uintptr
}

// ErrCompileOnly is what a client from Describe gives for anything but compiling.
var ErrCompileOnly = errors.New("the plugin was loaded only to compile, so its devices hold and run nothing")

// NewClient starts the plugin's runtime.
func (a *API) NewClient(options map[string]any) (c *Client, err error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	args := &struct {
		header
		options span[namedValue]
		_       [4]uintptr // callbacks to a store that several processes share
		client  uintptr
		_       [2]uintptr
	}{}
	args.options, err = namedValues(&pins, options)
	if err != nil {
		return nil, err
	}
	if err := call(a, clientCreate, args); err != nil {
		return nil, err
	}
	c = &Client{api: a, handle: args.client}
	var nameErr, versionErr error
	c.Platform, nameErr = a.askText(clientPlatformName, c.handle)
	c.Version, versionErr = a.askText(clientPlatformVersion, c.handle)
	devices, err := ask[span[uintptr]](a, clientAddressableDevices, c.handle)
	for _, device := range devices.slice() {
		description, descriptionErr := ask[uintptr](a, deviceGetDescription, device)
		if descriptionErr != nil {
			return nil, descriptionErr
		}
		err = errors.Join(err, c.addDevice(device, description))
	}
	return c, errors.Join(nameErr, versionErr, err)
}

// Describe returns a client that can only compile, for hardware that options describe.
func (a *API) Describe(options map[string]any) (c *Client, err error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	args := &struct {
		header
		name     span[byte]
		options  span[namedValue]
		topology uintptr
	}{}
	args.options, err = namedValues(&pins, options)
	if err != nil {
		return nil, err
	}
	if err := call(a, topologyCreate, args); err != nil {
		return nil, err
	}
	c = &Client{api: a, topology: args.topology}
	var nameErr error
	c.Platform, nameErr = a.askText(topologyPlatformName, c.topology)
	descriptions, err := ask[span[uintptr]](a, topologyDeviceDescriptions, c.topology)
	for _, description := range descriptions.slice() {
		err = errors.Join(err, c.addDevice(0, description))
	}
	return c, errors.Join(nameErr, err)
}

func (c *Client) addDevice(handle, description uintptr) error {
	id, idErr := ask[int32](c.api, deviceDescriptionID, description)
	kind, kindErr := c.api.askText(deviceDescriptionKind, description)
	c.Devices = append(c.Devices, Device{ID: int(id), Kind: kind, handle: handle})
	return errors.Join(idErr, kindErr)
}

// namedValue is PJRT_NamedValue.
type namedValue struct {
	header
	name  span[byte]
	kind  int32
	value uint64 // a union
	count int
}

const (
	stringValue  = 0
	intValue     = 1
	intListValue = 2
	floatValue   = 3
	boolValue    = 4
)

func namedValues(pins *runtime.Pinner, options map[string]any) (span[namedValue], error) {
	var values []namedValue
	for _, name := range slices.Sorted(maps.Keys(options)) {
		v := namedValue{name: lend(pins, []byte(name)), count: 1}
		v.setSize(unsafe.Sizeof(v))
		switch option := options[name].(type) {
		case string:
			text := lend(pins, []byte(option))
			v.kind, v.value, v.count = stringValue, uint64(uintptr(unsafe.Pointer(text.first))), text.count
		case int:
			v.kind, v.value = intValue, uint64(option)
		case []int:
			list := lend(pins, option)
			v.kind, v.value, v.count = intListValue, uint64(uintptr(unsafe.Pointer(list.first))), list.count
		case float64:
			v.kind, v.value = floatValue, uint64(math.Float32bits(float32(option)))
		case bool:
			v.kind = boolValue
			if option {
				v.value = 1
			}
		default:
			err := fmt.Errorf("the option %s is a %T, not a string, an int, a []int, a float64 or a bool", name, option)
			return span[namedValue]{}, err
		}
		values = append(values, v)
	}
	return lend(pins, values), nil
}
