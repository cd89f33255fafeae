package offerings

import (
	"math"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/signals"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// Outlook is what is known of a group's next machines before Azure is asked.
type Outlook struct {
	// Price is for one machine and hour, and 0 if it is unknown.
	Price float64
	// Reserved places are paid for already.
	Reserved int
	Score    signals.Score
	// Room is how many new machines fit the quota and the subnets, and Full names the tightest of those.
	Room int
	Full string
	// Rooms has the same for each of them, by name.
	Rooms map[string]int
	// Shortage is the code with which Azure has just refused such machines, if it has.
	Shortage string
}

// Outlook answers from memory.
func (o *Offerings) Outlook(group *template.Source) Outlook {
	outlook := Outlook{
		Reserved: o.Reservations.Free(group), Score: o.Scores.Of(group), Shortage: o.shortages.Known(offerOf(group)),
		Room: math.MaxInt32, Rooms: map[string]int{},
	}
	outlook.Price, _ = o.KnownPrice(group)
	for _, room := range o.Quota.Headrooms(o.Demand(NoWait(), group)) {
		outlook.limit("the quota "+room.Quota, room.Machines)
	}
	for _, demand := range SubnetDemands(group) {
		for _, room := range o.Subnets.Headrooms(demand) {
			outlook.limit("the subnet "+room.Quota, room.Machines)
		}
	}
	return outlook
}

func (o *Outlook) limit(name string, room int) {
	if o.Rooms[name] = room; room < o.Room {
		o.Room, o.Full = room, name
	}
}
