//! Each action, and the look at the page that follows it.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use similar::{ChangeTag, TextDiff};
use tokio::time::{Instant, sleep};

use super::args::{Action, Args, address};
use crate::base::dirs::Dirs;
use crate::clients::browser::{Browser, Element, Page, TALLEST};
use crate::conversation::image;
use crate::conversation::message::Image;
use crate::interfaces::tool::{given, required};

const ELEMENT: &str = "`ref` or `selector`";
const POLL: Duration = Duration::from_millis(200);

pub enum Outcome {
    Text(String),
    Picture(String, Image),
    /// The page is to be shown whole.
    Page,
    /// What has changed on the page is to be shown.
    Changes,
}

pub async fn perform(browser: &Browser, args: &Args, dirs: &Dirs) -> Result<Outcome> {
    match args.action {
        Action::Tabs => return Ok(Outcome::Text(browser.list_tabs())),
        Action::Switch => browser.select_tab(required(args.tab, "`tab`")?).await?,
        Action::Close => return browser.close_tab(args.tab).await.map(|()| Outcome::Text(browser.list_tabs())),
        Action::Dialog => {
            browser.answer_dialog(required(args.accept, "`accept`")?, args.text.as_deref()).await?;
            return Ok(Outcome::Changes);
        }
        _ => return on_page(&browser.page().await?, args, dirs).await,
    }
    Ok(Outcome::Page)
}

async fn on_page(page: &Page<'_>, args: &Args, dirs: &Dirs) -> Result<Outcome> {
    let element: Option<Element> = match (given(&args.reference), given(&args.selector)) {
        _ if args.action == Action::Wait || args.action.loads() => None,
        (Some(reference), _) => Some(page.by_ref(reference).await?),
        (None, Some(selector)) => Some(page.by_selector(selector).await?),
        (None, None) => None,
    };
    let named = required(element.as_ref(), ELEMENT);
    let optional = element.as_ref();
    match args.action {
        Action::Navigate => page.navigate(address(required(args.url.as_ref(), "`url`")?, dirs)?.as_str()).await?,
        Action::Back => page.travel(-1).await?,
        Action::Forward => page.travel(1).await?,
        Action::Reload => page.reload().await?,
        Action::Snapshot => return Ok(Outcome::Page),
        Action::Click => page.click(named?, args.button, 1 + u32::from(args.double)).await?,
        Action::Hover => page.hover(named?).await?,
        Action::Type => {
            page.type_text(optional, required(args.text.as_ref(), "`text`")?).await?;
            if args.submit {
                page.press(None, "Enter").await?;
            }
        }
        Action::Press => page.press(optional, required(args.key.as_ref(), "`key`")?).await?,
        Action::Select => page.select(named?, required(args.values.as_ref(), "`values`")?).await?,
        Action::Upload => page.upload(named?, &args.files(dirs)?).await?,
        Action::Scroll => match (args.dx.unwrap_or_default(), args.dy.unwrap_or_default()) {
            (0.0, 0.0) => page.reveal(required(element.as_ref(), "`dx`, `dy` or an element")?, "center").await?,
            (right, down) => page.wheel(optional, right, down).await?,
        },
        Action::Wait => wait(page, args).await?,
        Action::Resize => {
            let width = required(args.width, "`width`")?;
            let height = required(args.height, "`height`")?;
            ensure!([width, height].iter().all(|side| (50..=4000).contains(side)), "Each side must be 50 to 4000.");
            page.resize(width, height).await?;
        }
        Action::Evaluate => {
            return page.evaluate(required(args.script.as_ref(), "`script`")?, optional).await.map(Outcome::Text);
        }
        Action::Screenshot => {
            let (png, is_cut) = page.screenshot(optional, args.full_page).await?;
            let picture = tokio::task::spawn_blocking(move || image::admit(&png)).await??;
            let remark = if is_cut {
                format!("\nOnly its first {TALLEST} pixels are shown. Scroll for the rest.")
            } else {
                String::new()
            };
            return Ok(Outcome::Picture(page.heading().await? + &remark, picture));
        }
        Action::Console => return page.take_console().map(Outcome::Text),
        Action::Network => return page.take_network().map(Outcome::Text),
        Action::Tabs | Action::Switch | Action::Close | Action::Dialog => unreachable!("these need no page"),
    }
    Ok(if args.action == Action::Navigate { Outcome::Page } else { Outcome::Changes })
}

async fn wait(page: &Page<'_>, args: &Args) -> Result<()> {
    let limit = Instant::now() + args.time_limit();
    loop {
        let (what, is_there) = match (given(&args.text), given(&args.selector)) {
            (Some(text), _) => (text, page.snapshot().await?.contains(text)),
            (None, Some(selector)) => match page.count(selector).await {
                // A page that is being replaced refuses the first question only.
                Err(_) => (selector, page.count(selector).await? > 0),
                Ok(count) => (selector, count > 0),
            },
            (None, None) => {
                required(args.timeout.as_ref(), "`text`, `selector` or `timeout`")?;
                sleep(args.time_limit()).await;
                return Ok(());
            }
        };
        if is_there != args.gone {
            return Ok(());
        }
        if Instant::now() > limit {
            let state = if args.gone { "still" } else { "not" };
            bail!("After {} s, `{what}` is {state} on the page.", args.time_limit().as_secs_f64());
        }
        sleep(POLL).await;
    }
}

/// The current tab once it has settled: whole, or as what has changed if that is shorter.
pub async fn observe(browser: &Browser, whole: bool) -> Result<String> {
    while browser.has_tab() {
        let page = browser.page().await?;
        let look = async {
            page.settle().await?;
            anyhow::Ok((page.snapshot().await?, page.heading().await?))
        };
        let look = look.await;
        // A popup has opened or closed meanwhile.
        if !browser.has_tab() || browser.page().await?.number != page.number {
            continue;
        }
        let (now, heading) = look?;
        let body = match page.remember(&now)?.filter(|_| !whole) {
            Some(before) => tokio::task::spawn_blocking(move || changes(&before, now)).await?,
            None if now.is_empty() => "The page is empty.".into(),
            None => now,
        };
        return Ok(format!("{heading}\n{body}"));
    }
    Ok("No tab is open.".into())
}

fn changes(before: &str, now: String) -> String {
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), now.lines().collect());
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
    let reference = |line: &str| line.trim_start().strip_prefix("[e")?.split_once(']')?.0.parse::<u32>().ok();
    let refs: std::collections::HashSet<_> = new.iter().filter_map(|line| reference(line)).collect();
    let lines = diff.iter_all_changes().filter_map(|change| match (change.tag(), change.value()) {
        (ChangeTag::Insert, line) => Some(format!("\n+ {}", line.trim_start())),
        // A control's new line replaces its old one.
        (ChangeTag::Delete, line) if !reference(line).is_some_and(|number| refs.contains(&number)) => {
            Some(format!("\n- {}", line.trim_start()))
        }
        _ => None,
    });
    match lines.collect::<String>() {
        lines if lines.is_empty() => "The outline is unchanged.".into(),
        lines if lines.len() < now.len() => format!("Changes:{lines}"),
        _ => now,
    }
}
