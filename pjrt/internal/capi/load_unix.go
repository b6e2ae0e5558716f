//go:build (linux || darwin) && (amd64 || arm64) && !nopjrt

package capi

import (
	"errors"
	"unsafe"

	"github.com/ebitengine/purego"
)

func loadTable(path string) (*API, error) {
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	symbol, err := purego.Dlsym(library, "GetPjrtApi")
	if err != nil {
		_ = purego.Dlclose(library) // nothing of it is in use
		return nil, errors.New("it has no function GetPjrtApi, so it is some other library")
	}
	var getAPI func() *API
	purego.RegisterFunc(&getAPI, symbol)
	if table := getAPI(); table != nil {
		return table, nil
	}
	return nil, errors.New("its GetPjrtApi gives no functions")
}

// Preload loads a library for good, so that a plugin which asks for it by name gets this copy.
func Preload(path string) error {
	_, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return err
}

func callC(function uintptr, args unsafe.Pointer) uintptr {
	result, _, _ := purego.SyscallN(function, uintptr(args))
	return result
}
