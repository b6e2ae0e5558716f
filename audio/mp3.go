package audio

import "errors"

func openMP3(*input) (stream, error) { return stream{}, errors.New("not a WAV or FLAC recording") }
