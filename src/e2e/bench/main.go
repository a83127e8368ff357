// Command bench measures how soon the host is ready, how much memory it takes, a
// permitted read beside a minimal echo server, and a command beside the same
// command alone, all in one run. It checks every reply.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

var (
	bin    = flag.String("bin", "bin", "the `directory` that make build filled")
	rounds = flag.Int("rounds", 5, "how many rounds to take the median of")
	length = flag.Duration("duration", time.Second, "how long each target runs in a round")
	echo   = flag.Bool("echo", false, "be the echo server")
)

// payload is what both targets must return.
var payload = strings.Repeat("0123456789abcde ", 64)

func main() {
	flag.Parse()
	log.SetFlags(0)
	run := measure
	if *echo {
		run = serveEcho
	}
	if err := run(context.Background()); err != nil {
		log.Fatal("bench: ", err)
	}
}

func measure(ctx context.Context) error {
	if err := measureStart(ctx); err != nil {
		return err
	}
	broker, stopBroker, err := startBroker(ctx)
	if err != nil {
		return err
	}
	defer stopBroker()
	measureMemory("after its start", broker)
	if err := measureReads(ctx, broker.target); err != nil {
		return err
	}
	if err := measureCommand(ctx, broker); err != nil {
		return err
	}
	measureMemory("after all that", broker)
	return nil
}

func measureReads(ctx context.Context, broker target) error {
	direct, stopEcho, err := startEcho(ctx)
	if err != nil {
		return err
	}
	defer stopEcho()

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(out, "clients\ttarget\tcalls/s\tp50 µs\tp99 µs\t")
	for _, clients := range []int{1, 32} {
		var ours, theirs, ratios []sample
		// Round 0 warms up. The two alternate, so that noise falls on both.
		for round := range *rounds + 1 {
			a, errA := load(ctx, direct, clients, *length)
			b, errB := load(ctx, broker, clients, *length)
			if err := cmp.Or(errA, errB); err != nil {
				return err
			}
			if round > 0 {
				theirs, ours, ratios = append(theirs, a), append(ours, b), append(ratios, sample{b.rate / a.rate, b.p50 / a.p50, b.p99 / a.p99})
			}
		}
		a, b, ratio := medians(theirs), medians(ours), medians(ratios)
		fmt.Fprintf(out, "%d\techo\t%.0f\t%.0f\t%.0f\t\n", clients, a.rate, a.p50, a.p99)
		fmt.Fprintf(out, "%d\tagent-core\t%.0f\t%.0f\t%.0f\t\n", clients, b.rate, b.p50, b.p99)
		fmt.Fprintf(out, "%d\tratio\t%.2f×\t%.1f×\t%.1f×\t\n", clients, ratio.rate, ratio.p50, ratio.p99)
	}
	fmt.Printf("\nA permitted read of %d bytes, with policy and audit on (medians of %d rounds of %s):\n", len(payload), *rounds, *length)
	return out.Flush()
}

func medians(samples []sample) sample {
	var rates, p50s, p99s []float64
	for _, s := range samples {
		rates, p50s, p99s = append(rates, s.rate), append(p50s, s.p50), append(p99s, s.p99)
	}
	return sample{percentile(rates, 50), percentile(p50s, 50), percentile(p99s, 50)}
}

// percentile picks by nearest rank.
func percentile(values []float64, p int) float64 {
	slices.Sort(values)
	return values[(len(values)*p+99)/100-1]
}
