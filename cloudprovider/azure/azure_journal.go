package azure

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/chronicle"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
)

// meterPeriod catches the changes of a group's usage that make no entry, such as the end of a delete.
const meterPeriod = 10 * time.Second

// openJournal starts the journal's destinations among the tasks. Call flush when those have ended.
func openJournal(s *services, client rest.Interface, group *tasks.Group) (j *journal.Journal, flush func()) {
	var sinks []journal.Sink
	flush = func() {}
	if path := s.config.JournalFile; path != "" && !s.readOnly {
		file := journal.NewFile(path)
		group.Go(file.Run)
		sinks, flush = append(sinks, file.Put), func() { file.Flush(s.log) }
	}
	if client != nil && !s.readOnly {
		queue := journal.NewQueue()
		group.Go(func(ctx context.Context) { chronicle.PostEvents(ctx, client, queue) })
		sinks = append(sinks, queue.Put)
	}
	return journal.New(sinks...), flush
}

// keepMetering follows the groups' usage until the context ends.
func keepMetering(ctx context.Context, d *directory) {
	defer d.journal.Rest()
	ticker := time.NewTicker(meterPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, g := range d.current().byID {
			g.meter()
		}
	}
}
