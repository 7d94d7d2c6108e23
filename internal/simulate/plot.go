package simulate

import (
	"errors"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The colours can be told apart by the colour-blind, and in grey.
var (
	allowedColor = color.RGBA{0x9e, 0xc9, 0xe8, 0xff}
	shadowColor  = color.RGBA{0xf2, 0xb7, 0x3c, 0xff}
	refusedColor = color.RGBA{0xc0, 0x39, 0x2b, 0xff}
)

const (
	plotWidth, plotHeight, plotMargin = 10 * vg.Inch, 4.2 * vg.Inch, vg.Inch / 6
	plotDPI                           = 150
)

// CheckPlotPath reports whether a plot can be written in the format that the file's ending asks for.
func CheckPlotPath(path string) error {
	if ending := strings.ToLower(filepath.Ext(path)); ending != ".png" && ending != ".svg" {
		return fmt.Errorf("%q must end in .png or .svg", path)
	}
	return nil
}

// WritePlot draws the timeline, with the refused requests stacked on the allowed ones.
func (r *Report) WritePlot(path string) error {
	p := r.emptyPlot()
	// Each layer is drawn from the axis up, and covers the foot of the one before.
	for _, layer := range []struct {
		name   string
		total  int64
		color  color.Color
		height func(Counts) int64
	}{
		{"refused", r.Refused, refusedColor, func(c Counts) int64 { return c.Allowed + c.Refused }},
		{"allowed, but refused by a shadow limit", r.ShadowRefused, shadowColor, func(c Counts) int64 { return c.Allowed }},
		{"allowed by every limit", r.Allowed - r.ShadowRefused, allowedColor, func(c Counts) int64 { return c.Allowed - c.ShadowRefused }},
	} {
		if layer.total > 0 {
			area := &plotter.Line{XYs: r.Timeline.points(layer.height), StepStyle: plotter.PostStep, FillColor: layer.color}
			p.Add(area)
			p.Legend.Add(english.Sprintf("%d %s", layer.total, layer.name), swatch{layer.color})
		}
	}
	p.Y.Min, p.Y.Max = 0, p.Y.Max*1.3 // room for the legend
	return save(p, path)
}

// save differs from the library's own in leaving a margin, and in a PNG that is sharp on today's screens.
func save(p *plot.Plot, path string) error {
	var canvas vg.CanvasWriterTo = vgsvg.New(plotWidth, plotHeight)
	if strings.EqualFold(filepath.Ext(path), ".png") {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(plotWidth, plotHeight), vgimg.UseDPI(plotDPI))}
	}
	page := draw.New(canvas)
	swatch{color.White}.Thumbnail(&page)
	p.Draw(draw.Crop(page, plotMargin, -plotMargin, plotMargin, -plotMargin))
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = canvas.WriteTo(file)
	return errors.Join(err, file.Close())
}

func (r *Report) emptyPlot() *plot.Plot {
	p := plot.New()
	total := r.Allowed + r.Refused
	p.Title.Text = english.Sprintf("%.1f%% of %s would have been refused", 100*float64(r.Refused)/float64(total), count(total, "request"))
	p.X.Label.Text = "Time (UTC), from " + r.From.Format("2 January 2006")
	p.Y.Label.Text = "Requests per " + describeStep(r.Timeline.StepSeconds)
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.TickerFunc(timeTicks), plot.TickerFunc(countTicks)
	p.X.Padding, p.Y.Padding, p.Title.Padding = 0, 0, 8
	p.X.Label.Padding, p.Y.Label.Padding = 6, 6
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.Padding, p.Legend.ThumbnailWidth = true, true, 12, 3, 14
	p.Legend.YPosition = draw.PosCenter
	for _, f := range []*font.Font{
		&p.Title.TextStyle.Font, &p.Legend.TextStyle.Font,
		&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Tick.Label.Font,
	} {
		f.Variant, f.Size = "Sans", 11
	}
	p.Title.TextStyle.Font.Size = 14
	return p
}

// points has one more than there are steps, for the last step's end.
func (t *Timeline) points(height func(Counts) int64) plotter.XYs {
	points := make(plotter.XYs, len(t.Steps)+1)
	for i := range points {
		points[i] = plotter.XY{X: float64(t.timeOf(i).Unix()), Y: float64(height(t.Steps[min(i, len(t.Steps)-1)]))}
	}
	return points
}

// swatch is a colour in the legend.
type swatch struct{ color color.Color }

func (s swatch) Thumbnail(c *draw.Canvas) {
	c.SetColor(s.color)
	c.Fill(c.Path())
}

const minute, hour, day = 60, 3600, 24 * 3600

func describeStep(seconds int64) string {
	unit, size := "second", int64(1)
	switch {
	case seconds >= day:
		unit, size = "day", day
	case seconds >= hour:
		unit, size = "hour", hour
	case seconds >= minute:
		unit, size = "minute", minute
	}
	if seconds == size {
		return unit
	}
	return fmt.Sprintf("%d %ss", seconds/size, unit)
}

const maxTicks = 10

// timeTicks falls on round times, where the library's own would fall on round numbers of seconds.
func timeTicks(from, to float64) (ticks []plot.Tick) {
	every := (int64(to-from)/day/maxTicks + 1) * day
	for _, round := range []int64{12 * hour, 6 * hour, 3 * hour, hour, 30 * minute, 10 * minute, 5 * minute, 2 * minute, minute, 30, 10, 5, 2, 1} {
		if int64(to-from)/round <= maxTicks {
			every = round
		}
	}
	layout := "15:04"
	switch {
	case every < minute:
		layout = time.TimeOnly
	case every >= day:
		layout = "2 Jan"
	case to-from > day:
		layout = "2 Jan 15:04"
	}
	for at := (int64(from) + every - 1) / every * every; at <= int64(to); at += every {
		ticks = append(ticks, plot.Tick{Value: float64(at), Label: time.Unix(at, 0).UTC().Format(layout)})
	}
	return ticks
}

// countTicks falls on whole multiples of 1, 2 or 5 times a power of ten.
func countTicks(_, to float64) (ticks []plot.Tick) {
	every := 1.0
	for i := 0; to/every > maxTicks*0.7; i++ {
		every *= []float64{2, 2.5, 2}[i%3]
	}
	for at := 0.0; at <= to; at += every {
		ticks = append(ticks, plot.Tick{Value: at, Label: english.Sprintf("%.0f", at)})
	}
	return ticks
}
