//go:build integration || cuda

package capi

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unsafe"
)

// openPlugin loads the plugin in TENON_PJRT_PLUGIN, or else the CPU's beside TENON_PYTHON.
func openPlugin(t *testing.T) (api *API, path string) {
	path = os.Getenv("TENON_PJRT_PLUGIN")
	if path == "" {
		prefix := filepath.Dir(filepath.Dir(os.Getenv("TENON_PYTHON")))
		found, _ := filepath.Glob(filepath.Join(prefix, "lib/python3*/site-packages/xla_plugins/*/*.so"))
		path = strings.Join(found, "")
	}
	api, err := Open(path)
	if err != nil {
		t.Fatalf("set TENON_PYTHON or TENON_PJRT_PLUGIN: %v", err)
	}
	return api, path
}

// A plugin checks the size of a struct before anything else, so this needs no hardware.
func TestThePluginTakesStructsOfOurSizes(t *testing.T) {
	api, path := openPlugin(t)
	t.Log("PJRT", api.Version())
	if api.IsGPU() == strings.Contains(filepath.Base(path), "cpu") {
		t.Errorf("IsGPU gives %v for %s", api.IsGPU(), path)
	}
	complaint := regexp.MustCompile(`Unexpected (\w+?)(?:_Args)? size: expected (\d+)`)
	check := func(name string, size uintptr, refusal error) {
		t.Helper()
		if refusal == nil {
			t.Fatalf("an empty %s was accepted", name)
		}
		match := complaint.FindStringSubmatch(refusal.Error())
		if match == nil || !strings.EqualFold(match[1], name) {
			t.Fatalf("want a complaint about %s, got: %v", name, refusal)
		}
		t.Logf("%s has %s bytes", name, match[2])
		if least, _ := strconv.Atoi(match[2]); uintptr(least) > size {
			t.Errorf("%s has %d bytes, and gets only %d", name, least, size)
		}
	}
	for function, name := range map[slot]string{
		errorGetCode: "Error_GetCode", pluginInitialize: "Plugin_Initialize",
		eventDestroy: "Event_Destroy", eventAwait: "Event_Await",
		clientCreate: "Client_Create", clientPlatformName: "Client_PlatformName",
		clientPlatformVersion: "Client_PlatformVersion", clientAddressableDevices: "Client_AddressableDevices",
		clientCompile: "Client_Compile", clientBufferFromHostBuffer: "Client_BufferFromHostBuffer",
		deviceDescriptionID: "DeviceDescription_Id", deviceDescriptionKind: "DeviceDescription_Kind",
		deviceGetDescription: "Device_GetDescription",
		executableDestroy:    "Executable_Destroy", executableSerialize: "Executable_Serialize",
		executableDeserializeAndLoad: "Executable_DeserializeAndLoad",
		loadedExecutableDestroy:      "LoadedExecutable_Destroy", loadedExecutableGet: "LoadedExecutable_GetExecutable",
		loadedExecutableExecute: "LoadedExecutable_Execute",
		bufferDestroy:           "Buffer_Destroy", bufferOnDeviceSizeInBytes: "Buffer_OnDeviceSizeInBytes",
		bufferToHostBuffer: "Buffer_ToHostBuffer",
	} {
		refusal := api.takeError(callC(api.functions[function], unsafe.Pointer(new(spare))))
		check("PJRT_"+name, unsafe.Sizeof(spare{}), refusal)
	}
	check("PJRT_ExecuteOptions", unsafe.Sizeof(executeOptions{}), call(api, loadedExecutableExecute, &struct {
		header
		_       uintptr
		options *executeOptions
	}{options: new(executeOptions)}))
}
