// Where CP keeps pages, and how many move between those places.
import { whole } from "./parts";
import type { Picture, Tier } from "./types";
import { Explained } from "./words";

function Place({ name, tier }: { name: string; tier: Tier }) {
  const share = (mib: number) => ({ width: `${(100 * mib) / (tier.size_mib || 1)}%` });
  return (
    <div class="place">
      <strong>
        <Explained text={name} />
      </strong>
      <div class="meter">
        <span class="of-guests" style={share(tier.used_mib - tier.cache_mib)} />
        <span class="of-cache" style={share(tier.cache_mib)} />
      </div>
      {tier.size_mib ? `${whole(tier.used_mib)}/${whole(tier.size_mib)} MiB` : "none"}
    </div>
  );
}

/** Its stripes run, and it is thicker, the more pages move. */
function Flow({ kind, label, rate }: { kind: string; label: string; rate: number }) {
  const thickness = `${0.1 + 0.12 * Math.log10(1 + rate)}rem`;
  return (
    <div class={`flow ${kind} ${rate >= 0.5 ? "moving" : ""}`} style={{ "--thickness": thickness }}>
      <span>
        {label} <span class="rate">{whole(rate)}</span>
      </span>
      <span class="arrow" />
    </div>
  );
}

export function TiersView({ tiers, rates }: Pick<Picture, "tiers" | "rates">) {
  return (
    <>
      <div class="tiers">
        <Place name="Real storage" tier={tiers.storage} />
        <div>
          <Flow kind="out" label="out" rate={rates.xstor_out} />
          <Flow kind="back" label="back" rate={rates.xstor_in} />
        </div>
        <Place name="Xstor" tier={tiers.xstor} />
        <Flow kind="out" label="out" rate={rates.dasd_out} />
        <Place name="Paging disks" tier={tiers.paging} />
        <Flow kind="back long" label="back from disk to real storage:" rate={rates.dasd_in} />
      </div>
      <p class="small">
        Each second: <b>{whole(rates.discarded)}</b> pages <Explained text="discarded" />,{" "}
        <b>{whole(rates.disk_reads)}</b> file reads.
      </p>
    </>
  );
}
