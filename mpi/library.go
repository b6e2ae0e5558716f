//go:build (linux || darwin) && (amd64 || arm64)

package mpi

import (
	"bytes"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

// handle is a communicator, a type, an operation or a request. In Open MPI each is an address.
type handle uintptr

// library is the part of Open MPI that a link needs.
type library struct {
	world, bytes, add, errorsReturn handle
	types                           [numbers]handle

	initThread    func(argc, argv uintptr, required int32, provided *int32) int32
	setErrhandler func(comm, handler handle) int32
	rank, size    func(comm handle, answer *int32) int32
	iallgather    func(from unsafe.Pointer, count int32, of handle,
		to unsafe.Pointer, each int32, as, comm handle, request *handle) int32
	allgather func(from unsafe.Pointer, count int32, of handle,
		to unsafe.Pointer, each int32, as, comm handle) int32
	allreduce   func(from uintptr, to unsafe.Pointer, count int32, of, op, comm handle) int32
	bcast       func(data unsafe.Pointer, count int32, of handle, root int32, comm handle) int32
	test        func(request *handle, done *int32, status uintptr) int32
	errorString func(code int32, text *byte, length *int32) int32
	finalize    func() int32
}

// Constants of mpi.h.
const (
	threadFunneled = 1
	inPlace        = 1
	longestError   = 256
)

func libraryName() string {
	if runtime.GOOS == "darwin" {
		return "libmpi.40.dylib"
	}
	return "libmpi.so.40"
}

func load(name string) (*library, error) {
	loaded, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL) // its plugins look for its symbols
	if err != nil {
		const advice = "install it (openmpi-bin on Debian), or set TENON_MPI_LIBRARY to its path"
		return nil, fmt.Errorf("cannot load Open MPI: %w; %s", err, advice)
	}
	l := &library{}
	for symbol, target := range map[string]any{
		"ompi_mpi_comm_world":     &l.world,
		"ompi_mpi_byte":           &l.bytes,
		"ompi_mpi_op_sum":         &l.add,
		"ompi_mpi_errors_return":  &l.errorsReturn,
		"ompi_mpi_float":          &l.types[float32s],
		"ompi_mpi_double":         &l.types[float64s],
		"ompi_mpi_int64_t":        &l.types[int64s],
		"MPI_Init_thread":         &l.initThread,
		"MPI_Comm_set_errhandler": &l.setErrhandler,
		"MPI_Comm_rank":           &l.rank,
		"MPI_Comm_size":           &l.size,
		"MPI_Iallgather":          &l.iallgather,
		"MPI_Allgather":           &l.allgather,
		"MPI_Allreduce":           &l.allreduce,
		"MPI_Bcast":               &l.bcast,
		"MPI_Test":                &l.test,
		"MPI_Error_string":        &l.errorString,
		"MPI_Finalize":            &l.finalize,
	} {
		address, err := purego.Dlsym(loaded, symbol)
		if err != nil {
			return nil, fmt.Errorf("%s is not Open MPI: it has no %s", name, symbol)
		}
		if object, ok := target.(*handle); ok {
			*object = handle(address)
		} else {
			purego.RegisterFunc(target, address)
		}
	}
	return l, nil
}

func (l *library) errorOf(code int32) error {
	if code == 0 {
		return nil
	}
	var length int32
	text := make([]byte, longestError)
	l.errorString(code, &text[0], &length)
	return fmt.Errorf("error %d from Open MPI: %s", code, bytes.TrimSpace(text[:length]))
}
