//go:build !((linux || darwin) && (amd64 || arm64)) || nopjrt

package capi

import (
	"errors"
	"unsafe"
)

var errNoLoader = errors.New(
	"plugins load only on Linux and macOS, on amd64 and arm64, and not with the build tag nopjrt")

func loadTable(string) (*API, error) { return nil, errNoLoader }

// Preload fails on this system.
func Preload(string) error { return errNoLoader }

func callC(uintptr, unsafe.Pointer) uintptr { panic(errNoLoader) }
