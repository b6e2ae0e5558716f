//go:build unix && !darwin

package run

func checkSignature() error { return nil }
