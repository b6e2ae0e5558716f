package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/vision"
)

const textsFlag, labelFlag, templateFlag, topFlag = "texts", "label", "template", "top"

const inputHelp = "An INPUT is a text or, if the model takes images, the name of a JPEG, PNG or WebP file.\n"

const (
	imagesPerGroup  = 64 // whose results are printed together
	imagesPerReport = 8  // to the meter
)

// refuseFlags names a flag that was given, and that does not apply to a model for these inputs.
func refuseFlags(cmd *cobra.Command, inputs string, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s does not apply to a model for %s", name, inputs)
		}
	}
	return nil
}

func refuseAverage(cmd *cobra.Command) error {
	if longTexts[cmd.Flag(longTextsFlag).Value.String()] == bert.Average {
		return errors.New("--long-texts average does not apply to a model for images; use truncate")
	}
	return nil
}

// imageJob is a job whose inputs are the names of files.
func imageJob[T any](
	cmd *cobra.Command, paths []string, task func(context.Context, []vision.Image) ([]T, error),
) job[T] {
	m := &meter{w: progressWriter(cmd)}
	j := newJob(cmd, "file", paths, m, func(ctx context.Context, paths []string) (all []T, err error) {
		if i := slices.Index(paths, ""); i >= 0 {
			return nil, &inputError{i, "is empty, where an image's file name should be"}
		}
		// With no paths, one call still finds a model of the wrong kind.
		for first := true; err == nil && (first || len(all) < len(paths)); first = false {
			var results []T
			results, err = task(ctx, vision.Files(paths[len(all):min(len(all)+imagesPerReport, len(paths))]...))
			all = append(all, results...)
			m.report(len(all), len(paths))
		}
		return all, err
	})
	j.groups = smallGroups(j.groups)
	return j
}

func smallGroups(groups iter.Seq2[[]string, error]) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for group, err := range groups {
			if err != nil {
				yield(nil, err)
				return
			}
			for part := range slices.Chunk(group, imagesPerGroup) {
				if !yield(part, nil) {
					return
				}
			}
		}
	}
}

func embedImages(cmd *cobra.Command, model *vision.Model, inputs []string) (job[[]float32], error) {
	err := cmp.Or(refuseFlags(cmd, "images", promptFlag, promptTextFlag), refuseAverage(cmd))
	if texts, _ := cmd.Flags().GetBool(textsFlag); texts {
		return textJob(cmd, inputs, &meter{}, func(ctx context.Context, texts []string) ([][]float32, error) {
			vectors, err := model.EmbedTexts(ctx, texts)
			if long, ok := errors.AsType[*bert.TooLongError](err); ok {
				return nil, &inputError{long.Index, tooLongForImageModel(long)}
			}
			return vectors, err
		}), err
	}
	files := imageJob(cmd, inputs, func(ctx context.Context, images []vision.Image) ([][]float32, error) {
		vectors, err := model.Embed(ctx, images)
		if model.ReadsText() && errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; to embed texts, pass --%s", err, textsFlag)
		}
		return vectors, err
	})
	if out, work := cmd.Flag("out").Value.String(), files.work; out != "" {
		files.work = func(ctx context.Context, paths []string) ([][]float32, error) {
			if err := checkNotAnInput(out, paths); err != nil {
				return nil, err
			}
			return work(ctx, paths)
		}
	}
	return files, err
}

func tooLongForImageModel(e *bert.TooLongError) string {
	const reason = "has %d tokens, and the model reads at most %d; use --long-texts truncate"
	return fmt.Sprintf(reason, e.Tokens, e.MaxTokens)
}

func withImageLabels(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Int(topFlag, 5, "print the best `N` labels of an image, or all with 0 or with --label")
	cmd.Flags().StringArray(labelFlag, nil, "a `LABEL` for CLIP or SigLIP to choose from; repeat it for each")
	cmd.Flags().String(templateFlag, "",
		"the `TEXT` in which each label replaces {} (default \"This is a photo of {}.\")")
	return cmd
}

func classifyImages(cmd *cobra.Command, model *vision.Model, paths []string) error {
	if err := refuseAverage(cmd); err != nil {
		return err
	}
	flags := cmd.Flags()
	top, _ := flags.GetInt(topFlag)
	if flags.Changed(labelFlag) || flags.Changed(templateFlag) {
		labels, _ := flags.GetStringArray(labelFlag)
		var err error
		model, err = model.WithLabels(cmd.Context(), labels, cmd.Flag(templateFlag).Value.String())
		if long, ok := errors.AsType[*bert.TooLongError](err); ok {
			return fmt.Errorf("label %d %s", long.Index+1, tooLongForImageModel(long))
		}
		if err != nil {
			return err
		}
		if !flags.Changed(topFlag) {
			top = 0
		}
	}
	err := imageJob(cmd, paths, func(ctx context.Context, images []vision.Image) ([][]vision.Label, error) {
		return model.Classify(ctx, images, top)
	}).print(cmd.Context(), cmd.OutOrStdout())
	if errors.Is(err, vision.ErrNoLabels) {
		return fmt.Errorf("%w; give each with --%s", err, labelFlag)
	}
	return err
}
