//! How alike texts are.

use super::{Embed, Error};

pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

/// `None` if it has no direction.
pub fn unit(vector: &[f32]) -> Option<Vec<f32>> {
    let length = dot(vector, vector).sqrt();
    length.is_normal().then(|| vector.iter().map(|value| value / length).collect())
}

/// A cosine on the standard model's scale, where unrelated texts are near 0.
pub fn rescaled(cosine: f32, baseline: f32) -> f32 {
    (cosine - baseline) / (1.0 - baseline)
}

/// The similarity of every pair of some texts.
pub struct Similarities(Vec<Vec<f32>>);

impl Similarities {
    pub fn of(embedder: &mut dyn Embed, texts: &[&str]) -> Result<Self, Error> {
        if texts.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let (vectors, baseline) = (embedder.embed(texts)?, embedder.baseline()?);
        let row = |at: usize| vectors[..=at].iter().map(|other| rescaled(dot(&vectors[at], other), baseline)).collect();
        Ok(Self((0..vectors.len()).map(row).collect()))
    }

    pub fn between(&self, one: usize, other: usize) -> f32 {
        self.0[one.max(other)][one.min(other)]
    }

    /// The member that is most like the others.
    pub fn most_typical(&self, members: &[usize]) -> usize {
        let total = |one: usize| members.iter().map(|&other| self.between(one, other)).sum::<f32>();
        let totals = members.iter().map(|&one| (total(one), one));
        totals.max_by(|one, other| one.0.total_cmp(&other.0)).map_or(0, |(_, member)| member)
    }
}

/// The weights with which `examples` best add up to `target`, by ridge regression. What all the examples share earns
/// none of them much, so the weight goes to those that share with `target` what sets them apart.
pub fn weights(examples: &[&[f32]], target: &[f32], ridge: f32) -> Vec<f32> {
    let equation = |(at, example): (usize, &&[f32])| {
        let mut row: Vec<_> = examples.iter().chain([&target]).map(|other| dot(example, other)).collect();
        row[at] += ridge;
        row
    };
    let mut rows: Vec<_> = examples.iter().enumerate().map(equation).collect();
    // The matrix is positive definite, so elimination needs no pivoting.
    for at in 0..rows.len() {
        let pivot: Vec<_> = rows[at].iter().map(|value| value / rows[at][at]).collect();
        for row in &mut rows {
            let factor = row[at];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        rows[at] = pivot;
    }
    rows.iter().map(|row| row[examples.len()]).collect()
}
