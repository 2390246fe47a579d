//! Importing products: two sizes of file, in both formats, on both back ends.

use std::path::Path;

use anyhow::{Result, ensure};
use rust_xlsxwriter::Workbook;

use crate::candidate::folder_on_disk;
use crate::deployment::{Deployment, Layout};
use crate::machine::{peak_resident_bytes, resident_bytes, run_job, wait_until_idle};
use crate::run::Run;
use crate::support::{SELLER, Storage, assert_fields, json, json_lines};
use crate::table::{MIB, decimal, header, ratio, row, whole};

const HEADER: [&str; 5] = ["seller_id", "product_id", "name", "price", "stock"];

/// The seconds of the import and of its repeat, and how far the server's memory rose, in MiB.
type Figures = [f64; 3];

pub async fn measure(run: &Run) -> Result<()> {
    let (large, small, folder) = (run.options.products, run.options.products / 10, folder_on_disk()?);
    println!(
        "\nOne seller's products go by `tillroll import` to a new server that also projects. Each is measured once. \
         Memory is the server's peak, less what it had before."
    );
    header(&format!("Rows | {} | {} | Ratio", whole(small.into()), whole(large.into())));
    for backend in ["Kafka", "embedded"] {
        for format in ["csv", "xlsx"] {
            let file = folder.path().join(format!("products.{format}"));
            let few = measure_one(run, backend, &file, small).await?;
            let many = measure_one(run, backend, &file, large).await?;
            for ((name, few), many) in ["seconds", "again, seconds", "MiB"].into_iter().zip(few).zip(many) {
                row(
                    &format!("{backend}, {format}: {name}"),
                    &[decimal(few, 1), decimal(many, 1), ratio(many, few)],
                );
            }
        }
    }
    Ok(())
}

async fn measure_one(run: &Run, backend: &str, file: &Path, rows: u32) -> Result<Figures> {
    write_products(file, rows)?;
    let storage = if backend == "Kafka" { Storage::kafka() } else { Storage::Embedded(folder_on_disk()?) };
    let deployment = Deployment::start(storage, Layout::PROJECTING, &run.options).await?;
    let (server, pids) = (&deployment.nodes[0], deployment.pids());
    let import = async |applied: u32| {
        wait_until_idle(&pids, run.options.longest_lull).await;
        let mut command = server.import_command("products", file);
        command.arg("--json");
        let job = run_job(command).await?;
        assert_fields(&json_lines(&job.output)[0], json!({"applied": applied, "unchanged": rows - applied}));
        deployment.wait_for_projectors().await.map(|()| job.seconds)
    };

    let before = resident_bytes(pids[0]);
    let seconds = import(rows).await?;
    let risen = (peak_resident_bytes(pids[0]) - before) / MIB;
    let again = import(0).await?;
    let listed = deployment.admin().list(&format!("/v1/sellers/{SELLER}/products?limit=1000")).await.len();
    ensure!(listed == rows as usize, "{listed} of {rows} products are listed");
    deployment.verify(&format!("{rows} products, {backend}")).await?;
    Ok([seconds, again, risen])
}

fn write_products(file: &Path, rows: u32) -> Result<()> {
    let products = (1..=rows).map(|number| {
        let texts = [SELLER.to_owned(), format!("{number:08}"), format!("陶瓷马克杯 Mug no. {number}")];
        (number, texts, [f64::from(number) / 100.0, f64::from(number % 500)])
    });
    if file.extension().is_some_and(|extension| extension == "csv") {
        let mut csv = csv::Writer::from_path(file)?;
        csv.write_record(HEADER)?;
        for (_, texts, numbers) in products {
            csv.serialize((texts, numbers))?;
        }
        return Ok(csv.flush()?);
    }
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, HEADER)?;
    for (number, texts, numbers) in products {
        sheet.write_row(number, 0, texts)?.write_row(number, 3, numbers)?;
    }
    Ok(book.save(file)?)
}
