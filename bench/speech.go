package main

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/models/whisper"
)

// news takes 39 seconds to say, which is two of Whisper's windows.
const news = "Good evening, and welcome to the news. The government announced today that it will build three new " +
	"bridges over the river. Work begins in the spring, and should be finished in four years. In other news, a " +
	"small town in the north has opened a library for children. More than two thousand people came on the first " +
	"day. The weather tomorrow will be cold and windy, with some rain in the afternoon. Drivers are asked to take " +
	"care on the mountain roads. That is all for this evening. Thank you for listening, and good night."

// speechWorkloads go from a WAV file to its text, greedily and in F32. The input is the file's path.
var speechWorkloads = []workload{transcription("whisper-tiny"), transcription("whisper-base")}

func transcription(name string) workload {
	return workload{name: name, program: "transcribe", model: "openai/" + name, inputs: []filler{speechPath}, apart: true}
}

func speechFile() string {
	cache, _ := cacheFolder() // a run has already failed without one
	return filepath.Join(cache, "news.wav")
}

func speechPath(*rand.Rand) wire.Array {
	var bytes []int64
	for _, b := range []byte(speechFile()) {
		bytes = append(bytes, int64(b))
	}
	return wire.Array{Sizes: []int{len(bytes)}, Ints: bytes}
}

// prepareSpeech records the news, and returns the folder of a model.
func prepareSpeech(ctx context.Context, name string) (string, error) {
	raw := speechFile() + ".raw.wav"
	defer func() { _ = os.Remove(raw) }() // it is only in the cache
	for _, step := range [][]string{
		{"espeak-ng", "-v", "en-us", "-s", "130", "-w", raw, news},
		{"sox", "-R", raw, "-r", "16000", speechFile(), "gain", "-3"},
	} {
		if err := complete(command(ctx, nil, step[0], step[1:]...)); err != nil {
			return "", err
		}
	}
	// Loading it fetches every file that it needs.
	if _, err := whisper.Load(ctx, name, whisper.Options{Progress: os.Stderr}); err != nil {
		return "", err
	}
	files, err := hub.Open(ctx, name, hub.Options{})
	if err != nil {
		return "", err
	}
	config, err := files.Path(ctx, "config.json")
	return filepath.Dir(config), err
}

func loadTranscribe(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	ctx := context.Background()
	path, err := tenon.Data[byte](inputs[0].Cast(tenon.U8))
	if err != nil {
		return wire.Variant{}, err
	}
	model, err := whisper.Load(ctx, task.Model, whisper.Options{})
	return variantOf(func() (tenon.Tensor, error) {
		var text []byte
		for segment, err := range model.TranscribeFile(ctx, string(path), whisper.TranscribeOptions{Language: "en"}) {
			if err != nil {
				return tenon.Tensor{}, err
			}
			text = append(text, segment.Text...)
		}
		return tenon.Wrap(text).Cast(tenon.I64), nil
	}), err
}
