package simulate

import (
	"slices"
	"time"
)

// maxSteps is the most steps in a timeline. A longer log gets longer steps.
const maxSteps = 300

// stepSeconds are the lengths of a step, each a multiple of the one before. Beyond them it doubles.
var stepSeconds = []int64{1, 2, 10, 30, 60, 120, 600, 1800, 3600, 2 * 3600, 6 * 3600, 12 * 3600, 24 * 3600}

// Timeline counts requests by when they began, in steps of equal length from Start on.
type Timeline struct {
	Start       time.Time `json:"start"`
	StepSeconds int64     `json:"stepSeconds"`
	Steps       []Counts  `json:"steps"`
}

// add must be called for the earliest request first. That one never waits, as it finds every limit unused.
func (t *Timeline) add(at time.Time, counts Counts) {
	if t.StepSeconds == 0 {
		t.Start, t.StepSeconds = at.Truncate(time.Second), 1
	}
	for t.index(at) >= maxSteps {
		t.coarsen()
	}
	i := t.index(at)
	for len(t.Steps) <= i {
		t.Steps = append(t.Steps, Counts{})
	}
	t.Steps[i].add(counts)
}

func (t *Timeline) index(at time.Time) int { return int((at.Unix() - t.Start.Unix()) / t.StepSeconds) }

func (t *Timeline) timeOf(i int) time.Time {
	return t.Start.Add(time.Duration(int64(i)*t.StepSeconds) * time.Second)
}

func (t *Timeline) coarsen() {
	fine := *t
	t.StepSeconds *= 2
	if i, _ := slices.BinarySearch(stepSeconds, t.StepSeconds); i < len(stepSeconds) {
		t.StepSeconds = stepSeconds[i]
	}
	t.Start, t.Steps = t.Start.Truncate(time.Duration(t.StepSeconds)*time.Second), nil
	for i, counts := range fine.Steps {
		t.add(fine.timeOf(i), counts)
	}
}
