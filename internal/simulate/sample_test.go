package simulate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "write the sample log anew")

const samplePath = "../../docs/simulate/access.log.gz"

type visit struct {
	start, duration     time.Duration
	client, path, agent string
}

func (v visit) envoy() string {
	return fmt.Sprintf(`[%s] "GET %s HTTP/1.1" 200 - 0 512 %d %[3]d "%s" "%s" "-" "shop.example" "10.0.0.7:8000"`+"\n",
		morning.Add(v.start).Format("2006-01-02T15:04:05.000Z"), v.path, v.duration.Milliseconds(), v.client, v.agent)
}

func (v visit) combined() string {
	return fmt.Sprintf(`%s - - [%s] "GET %s HTTP/1.1" 200 512 "-" "%s"`+"\n",
		v.client, morning.Add(v.start).Format("02/Jan/2006:15:04:05 -0700"), v.path, v.agent)
}

func (v visit) json() string {
	return line(v.start.Seconds(), "duration", v.duration.Milliseconds(), "downstream_remote_address", v.client,
		"path", v.path, "user-agent", v.agent, ":authority", "shop.example", "upstream_host", "10.0.0.7:8000")
}

func logInOrderOfEnding(visits []visit, format func(visit) string) []byte {
	slices.SortStableFunc(visits, func(a, b visit) int { return cmp.Compare(a.start+a.duration, b.start+b.duration) })
	var log bytes.Buffer
	for _, v := range visits {
		log.WriteString(format(v))
	}
	return log.Bytes()
}

// sampleLog is 25 minutes of a shop: 200 browsers, a client that polls too often, and a scraper.
func sampleLog() []byte {
	random := rand.New(rand.NewPCG(1, 1))
	var visits []visit
	send := func(from, to time.Duration, perSecond int, agent, path string, client func() string) {
		for at := from; at < to; at += time.Duration(random.IntN(2000/perSecond)) * time.Millisecond {
			visits = append(visits, visit{at, time.Duration(10+random.IntN(90)) * time.Millisecond, client(), path, agent})
		}
	}
	send(0, 25*time.Minute, 4, "Mozilla/5.0", "/", func() string { return fmt.Sprint("192.0.2.", 1+random.IntN(200)) })
	send(3*time.Minute, 10*time.Minute, 3, "python-requests/2.32", "/api/orders", func() string { return "198.51.100.23" })
	send(14*time.Minute, 20*time.Minute, 14, "Scrapy/2.11", "/products", func() string { return "203.0.113.77" })
	return logInOrderOfEnding(visits, visit.envoy)
}

func TestTheSampleLogIsWhatItsGeneratorWrites(t *testing.T) {
	if *update {
		var compressed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression)
		_, err := w.Write(sampleLog())
		must(t, errors.Join(err, w.Close(), os.WriteFile(samplePath, compressed.Bytes(), 0o600)))
	}
	compressed, err := os.ReadFile(samplePath)
	must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(compressed))
	must(t, err)
	if log, err := io.ReadAll(r); err != nil || !bytes.Equal(log, sampleLog()) {
		t.Errorf("the sample log is out of date (%v); run this test with -update", err)
	}
}

// BenchmarkRun replays a million lines at 2,000 a second, from 10,000 clients of which the busiest are refused.
func BenchmarkRun(b *testing.B) {
	const spec = "{limits: [{name: per-ip, by: [{clientIP: {}}], slidingWindow: {limit: 100, window: 1m}}]}"
	random := rand.New(rand.NewPCG(1, 1))
	visits := make([]visit, 1_000_000)
	for i := range visits {
		client := int(10_000 * math.Pow(random.Float64(), 4))
		visits[i] = visit{
			time.Duration(i) * time.Second / 2000, time.Duration(random.ExpFloat64() * float64(100*time.Millisecond)),
			fmt.Sprintf("10.1.%d.%d", client/256, client%256), fmt.Sprint("/products/", i), "Mozilla/5.0 " + strings.Repeat("x", 80),
		}
	}
	for _, format := range []struct {
		name  string
		write func(visit) string
	}{{"envoy", visit.envoy}, {"combined", visit.combined}, {"json", visit.json}} {
		b.Run(format.name, func(b *testing.B) {
			log := logInOrderOfEnding(visits, format.write)
			b.ReportAllocs()
			for b.Loop() {
				report, err := Run(bytes.NewReader(log), optionsFor(b, spec))
				if err != nil || report.Refused == 0 || report.Allowed+report.Refused != int64(len(visits)) {
					b.Fatalf("%v, %+v", err, report)
				}
			}
			b.ReportMetric(float64(b.N*len(visits))/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
