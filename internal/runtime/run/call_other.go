//go:build !amd64 && !arm64

package run

func pause() {}

func enter(uintptr, *uint64) { panic("no generated code runs on this architecture") }
